// Loads a piece of several rows at once, from an input whose dtype is known only at run time.
//
// The dtype is chosen once for the whole batch, so its loads are all in flight together. A kernel is
// therefore compiled for each type in which it combines values, and not for each type that it reads.
#pragma once

#include "reduce/api.h"

namespace gpuops::reduce {

// Threads read this many neighbouring elements of the usual floats at once, and one of any other input.
constexpr int kVectorSize = 4;

inline bool is_vector_dtype(DType dtype) { return is_float(dtype) && dtype != DType::kFloat64; }

// Whether every row starts on a vector, and is made of whole ones.
inline bool has_vectors(const Rows& rows) {
  return is_vector_dtype(rows.dtype) && rows.width % kVectorSize == 0 && rows.stride % kVectorSize == 0 &&
         is_aligned(rows.data, kVectorSize * width_of(rows.dtype));
}

// Loads and converts the N elements that start at each of the offsets.
template <class Value, int N, int kRows>
__device__ __forceinline__ void load_rows(const void* data, DType dtype, const int64_t (&offsets)[kRows],
                                          Vec<Value, N> (&values)[kRows]) {
  const auto load = [&]<class T>(T) {
    Vec<T, N> loaded[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      loaded[row] = *reinterpret_cast<const Vec<T, N>*>(static_cast<const T*>(data) + offsets[row]);
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int i = 0; i < N; ++i) values[row][i] = Value(loaded[row][i]);
    }
  };
  if (dtype == DType::kFloat32) return load(float{});
  if constexpr (N == 1) {
    visit_dtype(dtype, [&]<class T>(T element) {
      if constexpr (!std::is_same_v<T, float>) load(element);
    });
  } else {
    dtype == DType::kFloat16 ? load(Float16{}) : load(BFloat16{});
  }
}

}  // namespace gpuops::reduce
