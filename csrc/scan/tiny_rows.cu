// Prefix sums of rows that are no longer than a warp. A lane takes an element, and rows lie side by side.
#include <bit>

#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 256;

template <class Types>
__global__ __launch_bounds__(kThreads) void tiny_rows_kernel(Lines<Types> lines, int lane_bits) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  constexpr int kRows = tuning::kTinyRowsPerLane;
  const int lanes = 1 << lane_bits, length = lines.length, position = threadIdx.x & (lanes - 1);
  const int side_by_side = kThreads >> lane_bits, stride = side_by_side * length * lines.direction;
  const int64_t row = int64_t(blockIdx.x) * kRows * side_by_side + (threadIdx.x >> lane_bits);
  const int64_t start = (row * length + position) * lines.direction;
  const auto* input = lines.input + start;
  auto* output = lines.output + start;
  // Spare lanes still take part in shuffles.
  const auto is_inside = [&](int k) { return position < length && k * side_by_side < lines.outer - row; };

  Total elements[kRows];
#pragma unroll
  for (int k = 0; k < kRows; ++k) elements[k] = is_inside(k) ? Total(input[k * stride]) : 0;
#pragma unroll
  for (int k = 0; k < kRows; ++k) {
    const Total after = rising_sum(elements[k], 0, lanes), before = shuffle_up(after, 1);
    const Total sum = !lines.is_exclusive ? after : position == 0 ? 0 : before;
    // Every sum starts from +0, so that none is -0.
    if (is_inside(k)) output[k * stride] = rounded_to<typename Types::Out>(Base(0) + Base(sum));
  }
}

}  // namespace

void add_up_tiny_rows(Context& context, const Sums& sums) {
  const int lane_bits = std::bit_width(uint64_t(sums.length - 1));
  const int64_t blocks = ceil_div(sums.outer << lane_bits, kThreads * tuning::kTinyRowsPerLane);
  visit_types(sums, [&]<class Types>(Types) {
    launch<tiny_rows_kernel<Types>>(context, {blocks, kThreads}, lines_of<Types>(sums), lane_bits);
  });
}

}  // namespace gpuops::scan
