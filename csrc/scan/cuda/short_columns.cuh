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
  using Element = typename LineOf<Types>::Element;
  constexpr int kThreads = tuning::kColumnThreads, kColumns = tuning::kShortColumnsPerThread;
  const int64_t first = int64_t(blockIdx.x) * kThreads * kColumns + threadIdx.x;
  const int64_t stride = lines.inner * lines.direction;
  const auto is_inside = [&](int k) { return first + k * kThreads < lines.outer * lines.inner; };
  int64_t at[kColumns];
  LineOf<Types> own[kColumns];
  Total running[kColumns];
#pragma unroll
  for (int k = 0; k < kColumns; ++k) {
    const int64_t column = first + k * kThreads, outer = lines.outer == 1 ? 0 : column / lines.inner;
    at[k] = column * lines.direction + outer * (lines.length - 1) * stride;
    own[k] = line_of(lines.types, is_inside(k) ? outer : 0, is_inside(k) ? column - outer * lines.inner : 0);
    running[k] = identity<Op, Total>();
  }

#pragma unroll 1
  for (int left = lines.length; left > 0; --left) {
    const int position = lines.length - left;
    Element elements[kColumns];
#pragma unroll
    for (int k = 0; k < kColumns; ++k)
      elements[k] = is_inside(k) ? own[k].read(lines.input[at[k]], position) : Element{};
#pragma unroll
    for (int k = 0; k < kColumns; ++k) {
      const Total before = running[k];
      running[k] = Op{}(before, own[k].lift(elements[k]));
      const Base result = Base(lines.is_exclusive ? before : running[k]);
      if (is_inside(k)) lines.output[at[k]] = own[k].lower(result, position);
      at[k] += stride;
    }
  }
}

template <class Kind>
void scan_short_columns(Context& context, const Scan& scan, const Kind& kind) {
  const int64_t threads = ceil_div(scan.outer * scan.inner, tuning::kShortColumnsPerThread);
  const LaunchShape shape{ceil_div(threads, tuning::kColumnThreads), tuning::kColumnThreads};
  kind.visit(scan, [&]<class Types>(Types types) {
    launch<short_columns_kernel<Types>>(context, shape, lines_of(scan, types));
  });
}

}  // namespace gpuops::scan
