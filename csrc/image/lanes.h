// Vectors of samples for the CPU's filters, where a compiler would not find them by itself.
#pragma once

#include "core/common.h"

// Vectors are passed only to functions that are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace gpuops::image {

// One register with AVX2, and two without.
template <class R>
struct VectorOf {
  typedef R Type __attribute__((vector_size(32)));
};

template <class R>
GPUOPS_HD auto load(const R* values) {
  typename VectorOf<R>::Type vector;
  __builtin_memcpy(&vector, values, sizeof(vector));
  return vector;
}

}  // namespace gpuops::image
