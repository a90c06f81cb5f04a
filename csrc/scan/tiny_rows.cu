// Prefix sums of rows that are no longer than a warp. A lane takes an element, and rows lie side by side.
#include <bit>

#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 256;

template <class Types>
__global__ __launch_bounds__(kThreads) void tiny_rows_kernel(Sums sums, int lane_bits) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  constexpr int kRows = tuning::kTinyRowsPerLane;
  const int lanes = 1 << lane_bits, length = sums.length, position = threadIdx.x & (lanes - 1);
  const int side_by_side = kThreads >> lane_bits, stride = side_by_side * length;
  const int64_t row = int64_t(blockIdx.x) * kRows * side_by_side + (threadIdx.x >> lane_bits);
  const auto* input = static_cast<const typename Types::In*>(sums.input) + row * length + position;
  auto* output = static_cast<typename Types::Out*>(sums.output) + row * length + position;
  // Spare lanes still take part in shuffles.
  const auto is_inside = [&](int k) { return position < length && k * side_by_side < sums.outer - row; };

  Total elements[kRows];
#pragma unroll
  for (int k = 0; k < kRows; ++k) elements[k] = is_inside(k) ? Total(input[k * stride]) : 0;
#pragma unroll
  for (int k = 0; k < kRows; ++k) {
    const Total before = warp_prefix(elements[k], lanes).before;
    const Total sum = sums.is_exclusive ? before : before + elements[k];
    // Every sum starts from +0, so that none is -0.
    if (is_inside(k)) output[k * stride] = typename Types::Out(Base(0) + Base(sum));
  }
}

}  // namespace

void add_up_tiny_rows(Context& context, const Sums& sums) {
  const int lane_bits = std::bit_width(uint64_t(sums.length - 1));
  const int64_t blocks = ceil_div(sums.outer << lane_bits, kThreads * tuning::kTinyRowsPerLane);
  visit_types(sums, [&]<class Types>(Types) {
    launch<tiny_rows_kernel<Types>>(context, {blocks, kThreads}, sums, lane_bits);
  });
}

}  // namespace gpuops::scan
