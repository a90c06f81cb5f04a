// Slides windows on a GPU, with a thread for each walk. rank/sliding.h has the algorithm.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "rank/cuda/methods.cuh"
#include "rank/sliding.h"

namespace gpuops::rank {
namespace {

constexpr int kHistogramThreads = 64;
constexpr int kMostRankThreads = 512;

// The Tally for bytes. A thread's counters lie in its own bank, so they never conflict. No other thread
// touches them, but an atomic is one access in place of two, and need not be waited for.
template <class Counter>
struct Histogram {
  static constexpr int kPerWord = sizeof(uint32_t) / sizeof(Counter), kWords = kByteLevels / kPerWord;

  uint32_t* first_word;

  __device__ uint32_t& word_of(uint32_t code) const {
    return first_word[code / kPerWord * kHistogramThreads];
  }

  __device__ void clear() const {
    for (int code = 0; code < kByteLevels; code += kPerWord) word_of(code) = 0;
  }

  // A counter may spill into its neighbour for a moment. The word's sum is right again before it is read.
  template <int kChange>
  __device__ void change(int code) const {
    atomicAdd(&word_of(code), __funnelshift_l(0, uint32_t(kChange), code * 8 * sizeof(Counter)));
  }

  __device__ GroupCounts counts(int pivot, int) const {
    const uint32_t* words = &word_of(pivot);
    GroupCounts counts;
    for (int i = 0; i < kGroup; ++i)
      counts[i] = Counter(words[i / kPerWord * kHistogramThreads] >> i % kPerWord * 8 * sizeof(Counter));
    return counts;
  }
};

template <class Counter>
__global__ __launch_bounds__(kHistogramThreads) void histograms_kernel(const __grid_constant__ Batch batch,
                                                                       ReversibleOrder<uint8_t> key_order) {
  __shared__ uint32_t words[Histogram<Counter>::kWords * kHistogramThreads];
  const Tiling& tiling = batch.tiling;
  const uint32_t thread = grid_thread_index(), tile = thread / tiling.walks;
  if (tile >= batch.count) return;
  const Walk walk = tiling.walk(tiling.tile(batch.first + tile), thread - tile * tiling.walks);
  if (walk.steps <= 0) return;
  const Histogram<Counter> histogram{words + threadIdx.x};
  histogram.clear();
  const uint8_t* codes = static_cast<const uint8_t*>(batch.keys) + int64_t(tile) * tiling.size;
  uint8_t* output = static_cast<uint8_t*>(batch.filter.output) + walk.output;
  SlidingRank(batch, batch.plan.runs, codes, kByteLevels, histogram).follow(walk, [&](int step, int code) {
    output[step * tiling.image.width] = key_order.bits_of(code);
  });
}

// A block takes one tile. With kIsOnChip its tables are in shared memory, with 16-bit indices.
template <bool kIsOnChip>
__global__ __launch_bounds__(kMostRankThreads) void ranks_kernel(
    const __grid_constant__ Batch batch, const int32_t* orders, int32_t* all_ranks,
    const __grid_constant__ ResultWriter results) {
  using Index = std::conditional_t<kIsOnChip, uint16_t, int32_t>;
  const Tiling& tiling = batch.tiling;
  const int size = tiling.size;
  const int64_t start = int64_t(blockIdx.x) * size;
  const int32_t* order = orders + start;
  Index* ranks;
  const WindowRun<int>* runs = batch.plan.runs;
  RanksInTile<Index> tally{nullptr, batch.plan.is_inside, uint32_t(tiling.span())};
  if constexpr (kIsOnChip) {
    Index* staged_order = dynamic_shared<Index>();
    ranks = staged_order + size;
    auto* staged_runs = reinterpret_cast<WindowRun<int>*>(ranks + size);
    const int run_count = batch.plan.totals->runs;
    auto* staged_inside = reinterpret_cast<uint8_t*>(staged_runs + run_count);
#pragma unroll 2
    for (int rank = 4 * threadIdx.x; rank < size; rank += 4 * blockDim.x) {
      const auto elements = *reinterpret_cast<const Vec<int32_t, 4>*>(order + rank);
      Vec<Index, 4> narrowed;
      for (int i = 0; i < 4; ++i) ranks[narrowed[i] = elements[i]] = rank + i;
      *reinterpret_cast<Vec<Index, 4>*>(staged_order + rank) = narrowed;
    }
    for (int i = threadIdx.x; i < run_count; i += blockDim.x) staged_runs[i] = runs[i];
    for (int i = threadIdx.x; i <= tally.span; i += blockDim.x) staged_inside[i] = tally.is_inside[i];
    runs = staged_runs, tally.order = staged_order, tally.is_inside = staged_inside;
  } else {
    ranks = all_ranks + start, tally.order = order;
    for (int rank = threadIdx.x; rank < size; rank += blockDim.x) ranks[order[rank]] = rank;
  }
  __syncthreads();

  const HaloTile tile = tiling.tile(batch.first + blockIdx.x);
  SlidingRank window(batch, runs, ranks, size, tally);
  for (int index = threadIdx.x; index < tiling.walks; index += blockDim.x) {
    const Walk walk = tiling.walk(tile, index);
    if (walk.steps > 0)
      window.follow(walk, [&](int step, int rank) {
        results.write(start + rank, walk.output + step * tiling.image.width);
      });
  }
}

int64_t table_bytes(const Window& window, const Tiling& tiling) {
  return 2 * tiling.size * sizeof(uint16_t) + most_runs(window) * sizeof(WindowRun<int>) + tiling.span() + 1;
}

}  // namespace

void slide_histograms(Context& context, const Batch& batch) {
  const LaunchShape shape{ceil_div(batch.count * batch.tiling.walks, kHistogramThreads), kHistogramThreads};
  visit_flag(most_area(batch.filter.window) <= UINT8_MAX, [&](auto is_narrow) {
    launch<histograms_kernel<Unsigned<is_narrow ? 1 : 2>>>(context, shape, batch,
                                                           ReversibleOrder<uint8_t>(batch.filter.dtype));
  });
}

bool do_tables_fit_on_chip(const Window& window, const Tiling& tiling) {
  return tiling.size <= 1 << 16 && table_bytes(window, tiling) <= current_device().shared_per_block;
}

void slide_over_ranks(Context& context, const Batch& batch, const SortedBatch& sorted, int32_t* ranks) {
  const ResultWriter results(batch.filter, sorted.keys);
  LaunchShape shape{batch.count, min(round_up(batch.tiling.walks, kWarpSize), kMostRankThreads)};
  if (ranks) return launch<ranks_kernel<false>>(context, shape, batch, sorted.order, ranks, results);
  shape.shared_bytes = table_bytes(batch.filter.window, batch.tiling);
  launch<ranks_kernel<true>>(context, shape, batch, sorted.order, ranks, results);
}

}  // namespace gpuops::rank
