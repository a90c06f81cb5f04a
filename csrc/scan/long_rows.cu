// Prefix sums of long rows, in one pass of the tile pipeline.
#include "device/tile_pipeline.cuh"
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

template <class Types>
struct ScanJob {
  using Element = typename Types::In;
  using Out = typename Types::Out;
  using Total = typename Types::Total;
  using Carry = typename Types::Carry;
  using Base = typename Types::Base;

  const Element* input;
  Out* output;
  bool is_exclusive;

  __device__ Total reduce(Chunk<Element>& chunk, Span) const {
    Total sum = 0;
#pragma unroll
    for (const auto& of_lanes : chunk.vectors) {
      const FullVec<Element> vector = of_lanes[lane_index()];
      Total own = vector[0];
#pragma unroll
      for (int i = 1; i < vector.kSize; ++i) own += Total(vector[i]);
      sum += own;
    }
    return warp_sum(sum);
  }

  // In each step a lane takes as many elements as make 16 bytes of output.
  __device__ void emit(Chunk<Element>& chunk, Span span, Carry before, Total) const {
    constexpr int N = FullVec<Out>::kSize;
    const Base base = before;
    Total in_earlier_steps = 0;
#pragma unroll 4
    for (int step = 0; step < Chunk<Element>::kSize; step += kWarpSize * N) {
      const int first = step + lane_index() * N;
      const auto elements = *reinterpret_cast<const Vec<Element, N>*>(chunk.elements() + first);
      Total running[N + 1] = {0, Total(elements[0])};
#pragma unroll
      for (int i = 1; i < N; ++i) running[i + 1] = running[i] + Total(elements[i]);
      const Prefix<Total> prefix = warp_prefix(running[N]);
      const Total in_chunk = in_earlier_steps + prefix.before;
      in_earlier_steps += prefix.total;

      FullVec<Out> sums;
#pragma unroll
      for (int i = 0; i < N; ++i)
        sums[i] = Out(base + Base(in_chunk + (is_exclusive ? running[i] : running[i + 1])));
      Out* target = output + span.origin + first;
      if (span.covers(first, N)) {
        store_whole(target, sums);
      } else {
#pragma unroll
        for (int i = 0; i < N; ++i) {
          if (span.contains(first + i)) target[i] = sums[i];
        }
      }
    }
  }
};

}  // namespace

void add_up_long_rows(Context& context, const Sums& sums) {
  visit_types(sums, [&]<class Types>(Types) {
    const ScanJob<Types> job{static_cast<const typename Types::In*>(sums.input),
                             static_cast<typename Types::Out*>(sums.output), sums.is_exclusive};
    // Chunks follow the output, which is aligned, so the order of additions does not depend on the input's
    // address.
    run_pipeline(context, job, sums.outer, sums.length, 0);
  });
}

}  // namespace gpuops::scan
