// Keeps the elements that pass a test, in one read of the input.
//
// A warp packs the passing elements to the front of its chunk, in shared memory. Once it knows their offset
// in the output, all that is left is a plain copy. The two methods find that offset differently:
//
//   in order    The tile pipeline sums the counts of all earlier chunks.
//   unordered   Each block adds its count to the total with one atomic, which returns the offset.
#include "compact/cuda/compact_if.cuh"
#include "compact/cuda/expanded_view.cuh"
#include "compact/cuda/packing.cuh"
#include "device/atomic.cuh"
#include "device/grid/tile_pipeline.cuh"
#include "device/padded_output.cuh"
#include "device/warp/scan.cuh"

namespace gpuops::compact {
namespace {

constexpr int kThreads = 256;

// A plain comparison is known to the host, and looks at all bits. Only with bytes does a kernel gain from
// that.
template <class Bits, bool kIsPlain = false>
struct SelectJob {
  using Element = Bits;
  using Staged = Chunk<Bits>;
  using Total = uint32_t;
  using Carry = uint64_t;
  using Carries = pipeline::ScannedCarries<Total, Carry>;

  const Bits* input;
  int64_t length;
  Comparison<Bits> known;
  const Comparison<Bits>* on_gpu;  // If this is given, it replaces `known`.
  PaddedOutput output;
  int64_t* count;

  static SelectJob of(const Filter& filter, const PaddedOutput& output) {
    const Condition<Bits> condition(filter.items.dtype, filter.test.relation);
    return {static_cast<const Bits*>(filter.items.data),
            filter.items.length,
            filter.comparison ? Comparison<Bits>{} : condition.against(filter.test.constant),
            static_cast<const Comparison<Bits>*>(filter.comparison),
            output,
            filter.count};
  }

  __device__ Total reduce(Chunk<Bits>& chunk, Span span) const {
    Comparison<Bits> comparison = !kIsPlain && on_gpu ? *on_gpu : known;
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

const void* compare_on_gpu(Context& context, DType dtype, const Test& test) {
  return visit_width(width_of(dtype), [&]<class Bits>(Bits) -> const void* {
    auto* comparison = context.scratch<Comparison<Bits>>(1);
    launch<comparison_kernel<Bits>>(context, {1, 1}, Condition<Bits>(dtype, test.relation), test.constant,
                                    comparison);
    return comparison;
  });
}

void keep_in_order(Context& context, const Filter& filter, const PaddedOutput& output) {
  visit_width(width_of(filter.items.dtype), [&]<class Bits>(Bits) {
    const auto job = SelectJob<Bits>::of(filter, output);
    if (filter.items.expansion) return run_over_expanded(context, job, ExpandedGroups<Bits>(filter.items));
    const auto run = [&](const auto& chosen) {
      run_pipeline(context, chosen, 1, job.length, phase_of(job.input));
    };
    const bool is_plain = sizeof(Bits) == 1 && !job.on_gpu && job.known.tested == Bits(-1);
    is_plain ? run(SelectJob<Bits, sizeof(Bits) == 1>::of(filter, output)) : run(job);
  });
}

void keep_unordered(Context& context, const Filter& filter, const PaddedOutput& output) {
  visit_width(width_of(filter.items.dtype), [&]<class Bits>(Bits) {
    const auto job = SelectJob<Bits>::of(filter, output);
    const Tiling<Bits> tiling(1, job.length, phase_of(job.input), kThreads / kWarpSize);
    clear(context, filter.count, 1);
    launch<unordered_kernel<Bits>>(context, {tiling.tiles, kThreads}, job, tiling);
  });
}

void pad_after_kept(Context& context, const Filter& filter, const PaddedOutput& output) {
  visit_width(width_of(filter.items.dtype), [&]<class Bits>(Bits) {
    const LaunchShape shape{blocks_to_pad(output.size * sizeof(Bits), kThreads), kThreads};
    launch<pad_kernel<Bits>>(context, shape, output, filter.count);
  });
}

}  // namespace gpuops::compact
