// compact_if, in one read of the input.
//
// A warp packs the elements that pass to the front of its chunk, in shared memory. All that is left to do
// once their place in the output is known is a plain copy. For a stable result the tile pipeline finds that
// place; otherwise one atomic for each tile does.
#include "compact/expanded_view.cuh"
#include "device/atomic.cuh"
#include "device/grid/tile_pipeline.cuh"
#include "device/packing.cuh"
#include "device/padded_output.cuh"
#include "device/warp/scan.cuh"

namespace gpuops::compact {
namespace {

constexpr int kThreads = 256;

// A plain test is known to the host, and looks at all bits. Only bytes come fast enough for that to matter.
template <class Bits, bool kIsPlain = false>
struct SelectJob {
  using Element = Bits;
  using Staged = Chunk<Bits>;
  using Total = uint32_t;
  using Carry = uint64_t;
  using Carries = pipeline::ScannedCarries<Total, Carry>;

  const Bits* input;
  int64_t length;
  Test<Bits> test;
  PaddedOutput output;
  int64_t* count;

  __device__ Total reduce(Chunk<Bits>& chunk, Span span) const {
    Comparison<Bits> comparison = !kIsPlain && test.held ? *test.held : test.known;
    if (kIsPlain) comparison.tested = Bits(-1);
    return pack(chunk, span, comparison);
  }

  __device__ void emit(Chunk<Bits>& chunk, Span span, Carry before, Total kept) const {
    copy_out(chunk, before, kept);
    if (span.origin + span.end == length && lane_index() == 0) *count = before + kept;
  }

  // Narrow elements move as whole words, but for a few at either end.
  __device__ void copy_out(Chunk<Bits>& chunk, int64_t first, int kept) const {
    using Word = Register<Bits>;
    constexpr int N = sizeof(Word) / sizeof(Bits), kBatch = 5, kSectorWords = 32 / sizeof(Word);
    Bits* elements = static_cast<Bits*>(output.data) + first;
    const int fitting = first + kept <= output.size ? kept : max(output.size - first, 0);
    const int head = min(int(-first) & (N - 1), fitting), words = uint32_t(fitting - head) / N;
    if constexpr (N > 1) {
      const int i = lane_index() < head ? lane_index() : lane_index() + words * N;
      if (i < fitting) elements[i] = chunk.elements()[i];
    }

    // Starting before the chunk lines every store up with the memory's sectors.
    const int lead = uint32_t(first + head) / N % kSectorWords;
    const Word* source = reinterpret_cast<const Word*>(chunk.elements()) + (lane_index() - lead);
    Word* target = reinterpret_cast<Word*>(elements + head) + (lane_index() - lead);
#pragma unroll 1
    for (int done = -lead; done < words; done += kBatch * kWarpSize) {
#pragma unroll
      for (int i = 0; i < kBatch * kWarpSize; i += kWarpSize) {
        if (uint32_t(done + lane_index() + i) >= uint32_t(words)) continue;
        target[i] = N > 1 ? __funnelshift_r(source[i], source[i + (head > 0)], 32 / N * head) : source[i];
      }
      source += kBatch * kWarpSize, target += kBatch * kWarpSize;
    }
  }
};

template <class Bits>
__global__ __launch_bounds__(kThreads) void unordered_kernel(SelectJob<Bits> job, Tiling<Bits> tiling) {
  constexpr int kWarps = kThreads / kWarpSize;
  __shared__ Chunk<Bits> chunks[kWarps];
  __shared__ uint32_t totals[kWarps];
  __shared__ int64_t first_of_tile;
  Chunk<Bits>& chunk = chunks[warp_index()];
  const Span span = tiling.span_of(blockIdx.x).part(warp_index() * Chunk<Bits>::kSize, Chunk<Bits>::kSize);
  chunk.load(job.input, span);
  commit_copies();
  await_copies<0>();
  __syncwarp();
  const uint32_t kept = span.is_empty() ? 0 : job.reduce(chunk, span);
  if (lane_index() == 0) totals[warp_index()] = kept;
  __syncthreads();
  const Prefix<uint32_t> prefix = warp_scan(totals[lane_index() % kWarps], kWarps);
  if (threadIdx.x == 0) first_of_tile = atomic_add(job.count, prefix.total);
  __syncthreads();
  job.copy_out(chunk, first_of_tile + shuffle(prefix.before, warp_index()), kept);
}

template <class Bits>
__global__ void pad_kernel(PaddedOutput output, const int64_t* count) {
  pad<Bits>(output, *count);
}

template <class Bits>
__global__ void comparison_kernel(Condition<Bits> condition, Constant constant,
                                  Comparison<Bits>* comparison) {
  *comparison = condition.against(constant);
}

}  // namespace

template <class Bits>
Test<Bits> test_on_gpu(Context& context, Condition<Bits> condition, Constant constant) {
  auto* held = context.scratch<Comparison<Bits>>(1);
  launch<comparison_kernel<Bits>>(context, {1, 1}, condition, constant, held);
  return {{}, held};
}

template <class Bits>
void select(Context& context, Items items, Test<Bits> test, bool is_stable, const PaddedOutput& output,
            int64_t* count) {
  const auto* input = static_cast<const Bits*>(items.data);
  const int64_t length = items.length;
  const SelectJob<Bits> job{input, length, test, output, count};
  if (length == 0) {
    clear(context, count, 1);
  } else if (items.expansion) {
    run_over_expanded(context, job, ExpandedGroups<Bits>(items));
  } else if (!is_stable && prefers("compact_if.unordered", true)) {
    const Tiling<Bits> tiling(1, length, phase_of(input), kThreads / kWarpSize);
    clear(context, count, 1);
    launch<unordered_kernel<Bits>>(context, {tiling.tiles, kThreads}, job, tiling);
  } else {
    settle_for("compact_if.in_order");
    const SelectJob<Bits, sizeof(Bits) == 1> plain{input, length, test, output, count};
    !test.held&& test.known.tested == Bits(-1) ? run_pipeline(context, plain, 1, length, phase_of(input))
                                               : run_pipeline(context, job, 1, length, phase_of(input));
  }
  launch<pad_kernel<Bits>>(context, {blocks_to_pad(output.size * sizeof(Bits), kThreads), kThreads}, output,
                           count);
}

template Test<uint8_t> test_on_gpu(Context&, Condition<uint8_t>, Constant);
template Test<uint16_t> test_on_gpu(Context&, Condition<uint16_t>, Constant);
template Test<uint32_t> test_on_gpu(Context&, Condition<uint32_t>, Constant);
template Test<uint64_t> test_on_gpu(Context&, Condition<uint64_t>, Constant);
template void select(Context&, Items, Test<uint8_t>, bool, const PaddedOutput&, int64_t*);
template void select(Context&, Items, Test<uint16_t>, bool, const PaddedOutput&, int64_t*);
template void select(Context&, Items, Test<uint32_t>, bool, const PaddedOutput&, int64_t*);
template void select(Context&, Items, Test<uint64_t>, bool, const PaddedOutput&, int64_t*);

}  // namespace gpuops::compact
