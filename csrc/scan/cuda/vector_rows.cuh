// Scans short rows whose operator is costly. As in short_rows.cuh, lanes walk along a row and need nothing
// from another warp. But each lane takes a vector of neighbouring elements, and only the vectors' totals are
// scanned across lanes. That about halves the calls of the operator.
//
// A row gets a power of two of lanes, so several short ones share a warp. Vectors start on the 16-byte
// boundaries of the output, so the first and the last of a row may reach outside it.
#pragma once

#include <bit>

#include "scan/cuda/methods.cuh"

namespace gpuops::scan {

// The element that is scanned first lies `phase` elements into its vector. No row needs more than `reach`
// elements of vectors.
template <class Types>
__global__ __launch_bounds__(tuning::kShortRowThreads,
                             tuning::kLeastBlocks<Types>) void vector_rows_kernel(Lines<Types> lines,
                                                                                  int lane_bits, int phase,
                                                                                  int reach) {
  using Op = typename Types::Op;
  using Total = typename Types::Total;
  using Carry = typename Types::Carry;
  using Base = typename Types::Base;
  using Element = typename LineOf<Types>::Element;
  constexpr int N = FullVec<typename Types::Out>::kSize, kSteps = tuning::kVectorsInBatch;
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1), direction = lines.direction;
  const int64_t row = grid_thread_index() >> lane_bits, start = row * lines.length;
  const uint32_t length = row < lines.outer ? lines.length : 0;  // Spare lanes still take part in shuffles.
  const auto line = line_of(lines.types, min(row, lines.outer - 1), 0);
  const auto* input = lines.input + start * direction;
  auto* output = lines.output + start * direction;
  const int lead = (start + phase) & (N - 1);

  Carry carry = identity<Op, Carry>();
  for (int done = 0; done < reach; done += kSteps * lanes * N) {
    const auto first_in = [&](int step) { return done + (step * lanes + lane) * N - lead; };
    Element elements[kSteps][N];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const int position = first_in(step) + i;
        elements[step][i] =
            uint32_t(position) < length ? line.read(input[position * direction], position) : Element{};
      }
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int first = first_in(step);
      Vec<Total, N> lifted;
#pragma unroll
      for (int i = 0; i < N; ++i)
        lifted[i] = step == 0 && first + i < 0 ? identity<Op, Total>() : line.lift(elements[step][i]);
      const ThreadScan<Types, N> own(lifted, 0);
      const Total in_step = warp_tree_scan<Op>(own.template tail<false>().total, lanes);
      const Base reached = Base(carry), after = Op{}(reached, Base(in_step)), before = shuffle_up(after, 1);
      carry = Op{}(carry, Carry(shuffle(in_step, lanes - 1, lanes)));
      if (first >= int(length) || length == 0) continue;

      const auto results =
          own.results({lane == 0 ? reached : before, after}, lines.is_exclusive, line, first);
      if (first >= 0 && first + N <= int(length)) {
        direction > 0 ? store_whole(output + first, results)
                      : store_whole(output - first - (N - 1), reversed(results));
      } else {
#pragma unroll
        for (int i = 0; i < N; ++i) {
          if (uint32_t(first + i) < length) output[(first + i) * direction] = results[i];
        }
      }
    }
  }
}

template <class Types>
void scan_vector_rows(Context& context, const Scan& scan, const Types& types) {
  constexpr int N = FullVec<typename Types::Out>::kSize;
  const int phase = phase_of_scan(scan, N), reach = scan.length + (scan.length % N ? N - 1 : 0);
  const uint32_t lanes = min(ceil_div(reach, N * tuning::kVectorsInBatch), kWarpSize);
  const int lane_bits = std::bit_width(lanes - 1);
  const LaunchShape shape{ceil_div(scan.outer << lane_bits, tuning::kShortRowThreads),
                          tuning::kShortRowThreads};
  launch<vector_rows_kernel<Types>>(context, shape, lines_of(scan, types), lane_bits, phase, reach);
}

}  // namespace gpuops::scan
