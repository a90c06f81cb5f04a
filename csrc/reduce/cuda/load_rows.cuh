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

template <class Slot, int kRows>
__device__ __forceinline__ Vec<int64_t, kRows> load_indices(ConstIndices indices,
                                                            const Vec<Slot, kRows>& slots) {
  Vec<int64_t, kRows> loaded;
  visit_flag(indices.width == 8, [&](auto are_wide) {
    const auto* data = static_cast<const std::conditional_t<are_wide, int64_t, int32_t>*>(indices.data);
#pragma unroll
    for (int i = 0; i < kRows; ++i) loaded[i] = data[slots[i]];
  });
  return loaded;
}

// Replaces each entry by the row that the job gathers for it, and returns a bit for each that has one. The
// others get row 0, so that no load needs a branch.
template <int kRows>
__device__ __forceinline__ uint32_t look_up_rows(const Reduction& job, Vec<int64_t, kRows>& entries) {
  entries = load_indices(job.gather.indices, entries);
  uint32_t found = 0;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int64_t row = job.gather.checked(entries[i], job.input.count);
    found |= uint32_t(row != kNoRow) << i;
    entries[i] = max(row, 0);
  }
  return found;
}

// Loads and converts the N elements that start at each of these offsets from `data`.
template <class Value, int N, int kRows>
__device__ __forceinline__ void load_rows(const char* data, DType dtype,
                                          const Vec<int64_t, kRows>& byte_offsets,
                                          Vec<Value, N> (&values)[kRows]) {
  const auto load = [&]<class T>(T) {
    Vec<T, N> loaded[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      loaded[row] =
          bit_cast<Vec<T, N>>(*reinterpret_cast<const Unit<sizeof(T) * N>*>(data + byte_offsets[row]));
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

// Loads a batch of single numbers from an address that is aligned to 16 bytes. Only `count` may be read.
template <class Value, int N, int kRows>
__device__ __forceinline__ void load_numbers(const float* numbers, int count,
                                             Vec<Value, N> (&values)[kRows]) {
  Vec<float, kRows> loaded;
  if (count >= kRows) {
    loaded = *reinterpret_cast<const Vec<float, kRows>*>(numbers);
  } else {
#pragma unroll
    for (int i = 0; i < kRows; ++i) loaded[i] = numbers[min(i, count - 1)];
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) values[i][0] = loaded[i];
}

}  // namespace gpuops::reduce
