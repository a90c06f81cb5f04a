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
  using Element = typename LineOf<Types>::Element;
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

  // What spare lanes hold comes after every result that is written, so it need not be the identity.
  LineOf<Types> own[kRows];
  Element elements[kRows];
#pragma unroll
  for (int k = 0; k < kRows; ++k) {
    own[k] = line_of(lines.types, min(row + k * side_by_side, lines.outer - 1), 0);
    elements[k] = is_inside(k) ? own[k].read(input[k * stride], position) : Element{};
  }
#pragma unroll
  for (int k = 0; k < kRows; ++k) {
    const Total after = warp_tree_scan<Op>(own[k].lift(elements[k]), lanes), before = shuffle_up(after, 1);
    Base result = Base(!lines.is_exclusive ? after : position == 0 ? identity<Op, Total>() : before);
    // A sum starts from 0, so that it is never -0.
    if constexpr (kIsFloatSum<Op, Total>) result = Op{}(identity<Op, Base>(), result);
    if (is_inside(k)) output[k * stride] = own[k].lower(result, position);
  }
}

template <class Kind>
void scan_tiny_rows(Context& context, const Scan& scan, const Kind& kind) {
  const int lane_bits = std::bit_width(uint64_t(scan.length - 1));
  const int64_t blocks =
      ceil_div(scan.outer << lane_bits, tuning::kTinyRowThreads * tuning::kTinyRowsPerLane);
  kind.visit(scan, [&]<class Types>(Types types) {
    launch<tiny_rows_kernel<Types>>(context, {blocks, tuning::kTinyRowThreads}, lines_of(scan, types),
                                    lane_bits);
  });
}

}  // namespace gpuops::scan
