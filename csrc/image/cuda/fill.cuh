// `fill_rows` of image/fill.h on a GPU. A block takes a piece of one row.
//
// Here a row's function may also be `(column_at, results)`, and compute a batch of elements at once. Their
// columns never fall.
#pragma once

#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "image/fill.h"

namespace gpuops::image {

// A thread computes this many elements before it stores any, so that their loads overlap.
constexpr int kFillBatch = 8;

template <class T, class Rule>
__global__ __launch_bounds__(256) void fill_kernel(T* matrix, int64_t rows, int64_t columns,
                                                   int64_t pieces_per_row,
                                                   const __grid_constant__ Rule rule) {
  for (int64_t piece = blockIdx.x; piece < rows * pieces_per_row; piece += gridDim.x) {
    const int64_t row = piece / pieces_per_row;
    const int64_t first = (piece - row * pieces_per_row) * blockDim.x * kFillBatch + threadIdx.x;
    const auto element = rule(row);
    const auto column_at = [&](int i) { return min(first + i * blockDim.x, columns - 1); };
    T batch[kFillBatch];
    if constexpr (std::is_invocable_v<decltype(element), int64_t>) {
      // This is the loop of device/batched.cuh for columns of 64 bits.
#pragma unroll
      for (int i = 0; i < kFillBatch; ++i) batch[i] = element(column_at(i));
    } else {
      element(column_at, batch);
    }
#pragma unroll
    for (int i = 0; i < kFillBatch; ++i) {
      if (first + i * blockDim.x < columns) matrix[row * columns + first + i * blockDim.x] = batch[i];
    }
  }
}

template <class T, class Rule>
void fill_rows(Context& context, T* matrix, int64_t rows, int64_t columns, const Rule& rule) {
  const int threads = min(round_up(ceil_div(columns, kFillBatch), kWarpSize), 256);
  const int64_t pieces_per_row = ceil_div(columns, threads * kFillBatch);
  launch<fill_kernel<T, Rule>>(context, {min(rows * pieces_per_row, INT32_MAX), threads}, matrix, rows,
                               columns, pieces_per_row, rule);
}

}  // namespace gpuops::image
