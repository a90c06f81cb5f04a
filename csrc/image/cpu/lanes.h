// Vectors of samples for the CPU's filters, where a compiler would not find them by itself.
#pragma once

#include <vector>

#include "host/simd.h"

// Vectors are passed only to functions that are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace gpuops::image {

// One register with AVX2, and two without.
template <class R>
struct VectorOf {
  typedef R Type __attribute__((vector_size(32)));
  // g++ turns a loop of memcpy into copies of 16 bytes, by way of the stack.
  typedef R InMemory __attribute__((vector_size(32), aligned(sizeof(R)), may_alias));
};

template <class R>
GPUOPS_HD typename VectorOf<R>::Type load(const R* values) {
  return *reinterpret_cast<const typename VectorOf<R>::InMemory*>(values);
}

template <class R>
GPUOPS_HD void store(R* values, const typename VectorOf<R>::Type& vector) {
  *reinterpret_cast<typename VectorOf<R>::InMemory*>(values) = vector;
}

// Zeros that start at a cache line. A vector that straddles two takes twice as long to load.
template <class R>
class AlignedArray {
 public:
  explicit AlignedArray(int64_t count) : lines_(ceil_div(count * sizeof(R), kCacheLineBytes)) {}

  R* data() { return reinterpret_cast<R*>(lines_.data()); }

 private:
  struct alignas(kCacheLineBytes) Line {
    R values[kCacheLineBytes / sizeof(R)];
  };
  std::vector<Line> lines_;
};

}  // namespace gpuops::image
