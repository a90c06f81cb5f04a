// Scans columns of a few elements. One such column has too few loads to keep the memory busy, so a thread
// walks down several columns at once.
#pragma once

#include "scan/cuda/methods.cuh"

namespace gpuops::scan {

template <class Types>
__global__ __launch_bounds__(tuning::kColumnThreads) void short_columns_kernel(Lines<Types> lines) {
  using Op = typename Types::Op;
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  constexpr int kThreads = tuning::kColumnThreads, kColumns = tuning::kShortColumnsPerThread;
  const int64_t first = int64_t(blockIdx.x) * kThreads * kColumns + threadIdx.x;
  const int64_t stride = lines.inner * lines.direction;
  const auto is_inside = [&](int k) { return first + k * kThreads < lines.outer * lines.inner; };
  int64_t at[kColumns];
  Total running[kColumns];
#pragma unroll
  for (int k = 0; k < kColumns; ++k) {
    const int64_t column = first + k * kThreads, outer = lines.outer == 1 ? 0 : column / lines.inner;
    at[k] = column * lines.direction + outer * (lines.length - 1) * stride;
    running[k] = identity<Op, Total>();
  }

#pragma unroll 1
  for (int left = lines.length; left > 0; --left) {
    Total elements[kColumns];
#pragma unroll
    for (int k = 0; k < kColumns; ++k)
      elements[k] = is_inside(k) ? Total(lines.input[at[k]]) : identity<Op, Total>();
#pragma unroll
    for (int k = 0; k < kColumns; ++k) {
      const Total before = running[k];
      running[k] = Op{}(before, elements[k]);
      const auto result = rounded_to<typename Types::Out>(Base(lines.is_exclusive ? before : running[k]));
      if (is_inside(k)) lines.output[at[k]] = result;
      at[k] += stride;
    }
  }
}

template <class Kind>
void scan_short_columns(Context& context, const Scan& scan) {
  const int64_t threads = ceil_div(scan.outer * scan.inner, tuning::kShortColumnsPerThread);
  const LaunchShape shape{ceil_div(threads, tuning::kColumnThreads), tuning::kColumnThreads};
  Kind::visit(scan, [&]<class Types>(Types) {
    launch<short_columns_kernel<Types>>(context, shape, lines_of<Types>(scan));
  });
}

}  // namespace gpuops::scan
