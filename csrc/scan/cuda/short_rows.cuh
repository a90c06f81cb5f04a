// Scans short rows. A warp takes a row and walks along it. It loads a batch of 32-element steps, scans each
// step with shuffles, and carries the total from step to step. No warp needs anything from another.
//
// A row's elements may be vectors of a few columns, as points and colours are. Lanes still read neighbouring
// addresses, and each lane combines its element with those of its own column.
#pragma once

#include "scan/cuda/vector_rows.cuh"

namespace gpuops::scan {

// The lanes of a warp as rows of `columns`. Lanes after the last whole row are spare.
template <class Op, bool kHasColumns>
struct LaneGrid {
  int columns, rows, lanes, row, column;

  __device__ explicit LaneGrid(int inner)
      : columns(kHasColumns ? inner : 1),
        rows(kWarpSize / columns),
        lanes(rows * columns),
        row(lane_index() / columns),
        column(lane_index() % columns) {}

  // This is warp_tree_scan, down each column.
  template <class T>
  __device__ T scan_down(T value) const {
    if constexpr (kHasColumns) {
#pragma unroll
      for (int half = 1; half < kWarpSize / 2; half *= 2) {
        const T lower_half = shuffle(value, ((row & -half) - 1) * columns + column);
        if (row & half) value = Op{}(lower_half, value);
      }
      return value;
    } else {
      return warp_tree_scan<Op>(value);
    }
  }

  template <class T>
  __device__ T of_last_row(T value) const {
    return shuffle(value, lanes - columns + column);
  }

  template <class T>
  __device__ T of_row_before(T value) const {
    const T earlier = shuffle_up(value, columns);
    return row == 0 ? identity<Op, T>() : earlier;
  }
};

template <class Types, bool kHasColumns>
__global__ __launch_bounds__(tuning::kShortRowThreads) void short_rows_kernel(Lines<Types> lines) {
  using Op = typename Types::Op;
  using Total = typename Types::Total;
  using Carry = typename Types::Carry;
  using Base = typename Types::Base;
  using Element = typename LineOf<Types>::Element;
  constexpr int kBatch = tuning::kBatch;
  const int64_t row = int64_t(blockIdx.x) * (tuning::kShortRowThreads / kWarpSize) + uniform_warp_index();
  if (row >= lines.outer) return;
  const LaneGrid<Op, kHasColumns> grid(lines.inner);
  const int size = int(lines.length) * grid.columns, lane = lane_index(),
            stride = grid.lanes * lines.direction;
  const int64_t start = (row * size + lane) * lines.direction;
  const auto* input = lines.input + start;
  auto* output = lines.output + start;
  const auto line = line_of(lines.types, row, grid.column);

  int position = grid.row;
  Carry carry = identity<Op, Carry>();
  const auto scan_batch = [&](int count) {
    const auto is_inside = [&](int k) { return lane < grid.lanes && k * grid.lanes + lane < count; };
    // Zeros pad the end of a row. They follow every result that is written, so they need not be the identity.
    Element elements[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k)
      elements[k] = is_inside(k) ? line.read(input[k * stride], position + k * grid.rows) : Element{};
    Total running[kBatch], total = identity<Op, Total>();
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k * grid.lanes >= count) break;
      const Total after = grid.scan_down(line.lift(elements[k])), before = grid.of_row_before(after);
      running[k] = Op{}(total, lines.is_exclusive ? before : after);
      total = settled<Op>(Op{}(total, grid.of_last_row(after)));
    }
    const Stretch<Op, Base, Total> batch{Base(carry), Base(Op{}(carry, Carry(total))), total};
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k * grid.lanes >= count) break;
      const Base result = batch.at(running[k]);
      if (is_inside(k)) output[k * stride] = line.lower(result, position + k * grid.rows);
    }
    carry = Op{}(carry, Carry(total));
    input += kBatch * stride, output += kBatch * stride, position += kBatch * grid.rows;
  };

  // A batch of constant size has no branches, so the shuffles of its steps overlap.
  int left = size;
  for (; left >= kBatch * grid.lanes; left -= kBatch * grid.lanes) scan_batch(kBatch * grid.lanes);
  if (left > 0) scan_batch(left);
}

template <class Kind>
void scan_short_rows(Context& context, const Scan& scan, const Kind& kind) {
  const LaunchShape shape{ceil_div(scan.outer * kWarpSize, tuning::kShortRowThreads),
                          tuning::kShortRowThreads};
  kind.visit(scan, [&]<class Types>(Types types) {
    if (scan.inner > 1) return launch<short_rows_kernel<Types, true>>(context, shape, lines_of(scan, types));
    if constexpr (Types::kIsCostly) {
      scan_vector_rows(context, scan, types);
    } else {
      launch<short_rows_kernel<Types, false>>(context, shape, lines_of(scan, types));
    }
  });
}

}  // namespace gpuops::scan
