// Prefix sums of short rows. A warp takes a row, and walks along it in batches of loads.
//
// A row's elements may be vectors of a few columns, as points and colours are. Lanes still read neighbouring
// addresses, and each adds up with those of its own column.
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 128;

// How lanes lie on vectors of `columns`: as many whole ones as fit.
template <bool kHasColumns>
struct LaneGrid {
  int columns, lanes, row, column;

  __device__ explicit LaneGrid(int inner)
      : columns(kHasColumns ? inner : 1),
        lanes(kWarpSize / columns * columns),
        row(lane_index() / columns),
        column(lane_index() % columns) {}

  template <class T>
  __device__ T sum_down(T value) const {
    if (!kHasColumns) return rising_sum(value);
#pragma unroll
    for (int half = 1; half < kWarpSize / 2; half *= 2) {
      const T lower_half = shuffle(value, ((row & -half) - 1) * columns + column);
      if (row & half) value = lower_half + value;
    }
    return value;
  }

  template <class T>
  __device__ T of_last_row(T value) const {
    return shuffle(value, lanes - columns + column);
  }

  template <class T>
  __device__ T of_row_before(T value) const {
    const T earlier = shuffle_up(value, columns);
    return row == 0 ? 0 : earlier;
  }
};

template <class Types, bool kHasColumns>
__global__ __launch_bounds__(kThreads) void short_rows_kernel(Lines<Types> lines) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  constexpr int kBatch = tuning::kBatch;
  const int64_t row = int64_t(blockIdx.x) * (kThreads / kWarpSize) + uniform_warp_index();
  if (row >= lines.outer) return;
  const LaneGrid<kHasColumns> grid(lines.inner);
  const int size = int(lines.length) * grid.columns, lane = lane_index(),
            stride = grid.lanes * lines.direction;
  const int64_t start = (row * size + lane) * lines.direction;
  const auto* input = lines.input + start;
  auto* output = lines.output + start;

  typename Types::Carry carry = 0;
  const auto add_up_batch = [&](int count) {
    const auto is_inside = [&](int k) { return lane < grid.lanes && k * grid.lanes + lane < count; };
    Total running[kBatch], total = 0;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) running[k] = is_inside(k) ? Total(input[k * stride]) : 0;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k * grid.lanes >= count) break;
      const Total after = grid.sum_down(running[k]), before = grid.of_row_before(after);
      running[k] = total + (lines.is_exclusive ? before : after);
      total += grid.of_last_row(after);
    }
    const Stretch<Base, Total> batch{Base(carry), Base(carry + total), total};
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k * grid.lanes >= count) break;
      const auto sum = rounded_to<typename Types::Out>(batch.at(running[k]));
      if (is_inside(k)) output[k * stride] = sum;
    }
    carry += total, input += kBatch * stride, output += kBatch * stride;
  };

  // A batch of constant size has no branches, so the shuffles of its steps overlap.
  int left = size;
  for (; left >= kBatch * grid.lanes; left -= kBatch * grid.lanes) add_up_batch(kBatch * grid.lanes);
  if (left > 0) add_up_batch(left);
}

}  // namespace

void add_up_short_rows(Context& context, const Sums& sums) {
  const LaunchShape shape{ceil_div(sums.outer * kWarpSize, kThreads), kThreads};
  visit_types(sums, [&]<class Types>(Types) {
    sums.inner == 1 ? launch<short_rows_kernel<Types, false>>(context, shape, lines_of<Types>(sums))
                    : launch<short_rows_kernel<Types, true>>(context, shape, lines_of<Types>(sums));
  });
}

}  // namespace gpuops::scan
