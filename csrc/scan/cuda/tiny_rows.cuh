// Scans rows that are no longer than a warp. A lane takes one element, and each row gets the least power of
// two of lanes that holds it. So a warp scans several rows side by side, with the same shuffles.
#pragma once

#include <bit>

#include "scan/cuda/methods.cuh"

namespace gpuops::scan {

template <class Types>
__global__ __launch_bounds__(tuning::kTinyRowThreads) void tiny_rows_kernel(Lines<Types> lines,
                                                                            int lane_bits) {
  using Op = typename Types::Op;
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  constexpr int kRows = tuning::kTinyRowsPerLane;
  const int lanes = 1 << lane_bits, length = lines.length, position = threadIdx.x & (lanes - 1);
  const int side_by_side = tuning::kTinyRowThreads >> lane_bits,
            stride = side_by_side * length * lines.direction;
  const int64_t row = int64_t(blockIdx.x) * kRows * side_by_side + (threadIdx.x >> lane_bits);
  const int64_t start = (row * length + position) * lines.direction;
  const auto* input = lines.input + start;
  auto* output = lines.output + start;
  // Spare lanes still take part in shuffles.
  const auto is_inside = [&](int k) { return position < length && k * side_by_side < lines.outer - row; };

  Total elements[kRows];
#pragma unroll
  for (int k = 0; k < kRows; ++k)
    elements[k] = is_inside(k) ? Total(input[k * stride]) : identity<Op, Total>();
#pragma unroll
  for (int k = 0; k < kRows; ++k) {
    const Total after = warp_tree_scan<Op>(elements[k], lanes), before = shuffle_up(after, 1);
    const Total result = !lines.is_exclusive ? after : position == 0 ? identity<Op, Total>() : before;
    // Every row starts from the identity, so that no sum is -0.
    if (is_inside(k))
      output[k * stride] = rounded_to<typename Types::Out>(Op{}(identity<Op, Base>(), Base(result)));
  }
}

template <class Kind>
void scan_tiny_rows(Context& context, const Scan& scan) {
  const int lane_bits = std::bit_width(uint64_t(scan.length - 1));
  const int64_t blocks =
      ceil_div(scan.outer << lane_bits, tuning::kTinyRowThreads * tuning::kTinyRowsPerLane);
  Kind::visit(scan, [&]<class Types>(Types) {
    launch<tiny_rows_kernel<Types>>(context, {blocks, tuning::kTinyRowThreads}, lines_of<Types>(scan),
                                    lane_bits);
  });
}

}  // namespace gpuops::scan
