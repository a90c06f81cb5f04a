// Chooses the method of each selection on the GPU. methods.cuh lists them, and tuning.h has the thresholds.
#include "core/method.h"
#include "device/numbers.cuh"
#include "select/cuda/methods.cuh"
#include "select/cuda/sort_candidates.cuh"

namespace gpuops::select {
namespace {

using namespace tuning;

// Calls `f` with the Input whose Word holds both a key and a position.
template <class F>
void visit_input(const StridedRows& rows, bool descending, Numbers lengths, F&& f) {
  if (width_of(rows.values.dtype) == 8 || rows.per_row() > INT32_MAX)
    return f(Input<uint64_t>(rows, descending, lengths));
  f(Input<uint32_t>(rows, descending, lengths));
}

// Tests force the two bad margins, to reach the code that recovers from a misleading sample.
float choose_margin() {
  if (prefers("select.margin.too_narrow", false)) return -kMargin;
  if (prefers("select.margin.too_wide", false)) return 1e6;
  settle_for("select.margin.safe");
  return kMargin;
}

// Only a row that does not fit on chip is sampled.
BlockConfig with_margin(BlockConfig config, int64_t length) {
  if (length > config.capacity) config.margin = choose_margin();
  return config;
}

bool is_warp_quicker(int64_t rows, int64_t length, int64_t k) {
  const int64_t warps = min(ceil_div(rows, current_device().multiprocessors), kWarpsToFillMultiprocessor);
  return k <= kMostRoundsOfWarp && length * max(k, kRoundsOfReading) <= warps * kWorkForWarp;
}

// A k that does not fit a block takes two sorts of its own, whose launches outlast one sort of a modest
// input.
bool is_sorting_quicker_for_top(const StridedRows& rows, int64_t k) {
  const int64_t modest = int64_t(kSortedDuringGridPass) * 4 / width_of(rows.values.dtype);
  return k > rows.per_row() / kLeastElementsPerSelected ||
         (k > kLargestSortOnChip && rows.rows * rows.per_row() <= modest);
}

// Configures `blocks` blocks that find the first k of `length` elements, each by itself or in clusters.
template <class Word>
BlockConfig top_k_config(int64_t blocks, int64_t length, int k, int cluster_blocks = 1) {
  const bool is_alone = blocks <= current_device().multiprocessors;
  const bool repays_large_sample =
      (k >= kLeastKOfLargeSample || cluster_blocks > 1) && length >= kLongestRowForHalfBlock;
  const int64_t most_samples = repays_large_sample ? kLargeSample : kUsualSamples;
  const int64_t samples =
      clamp(length / kElementsPerSampleOfTop, min(length, kFewestSamplesOfTop), most_samples);
  BlockConfig config = BlockConfig::for_sample<Word>(samples, spare_to_sort(k), [=](int64_t samples) {
    return max(candidate_capacity(length, samples, min(double(k) / length, 1), true), k);
  });
  const int with_spare = config.capacity + config.capacity / kCapacityPerSpareForTies;
  const int fitting = BlockConfig::most_records<Word>() - config.spare;
  if (config.capacity < length) config.capacity = max(config.capacity, min(with_spare, fitting) / 2 * 2);
  config.cluster_blocks = cluster_blocks;
  config.finisher_bits =
      bit_width(uint64_t(clamp(k / kResultsPerFinisher, 1, min(cluster_blocks, kMostFinishers)))) - 1;

  const int64_t read = length / cluster_blocks;
  const int64_t for_work = max(read / kMostElementsOfThread, k / kBinsPerThread);
  const int64_t least =
      max(min(for_work, kMostThreads / 2), ceil_div(config.samples, kGroupSize * kMostStrataOfThread));
  const int64_t useful =
      max(read / kFewestElementsOfThread, is_alone ? min(read / kGroupSize, kThreadsOfLoneBlock) : 1);
  return config.with_threads<Word>(blocks, read, least, useful);
}

template <class Word>
BlockConfig finishing_config(int64_t rows, int64_t records, int k) {
  return BlockConfig::for_records(records, spare_to_sort(k))
      .with_threads<Word>(rows, records, 1, records / kGroupSize);
}

// Returns the best size for the cluster of each row, which may be 1.
int64_t cluster_for(int64_t rows, int64_t length) {
  const int64_t for_each_row = current_device().multiprocessors / rows;
  const int64_t by_gpu = max(min(for_each_row, kLargestClusterOfFullGpu), for_each_row / 2);
  const int64_t by_length = max(min(length / kShortestPartOfCluster, kLargestClusterOfShortParts),
                                length / (2 * kShortestPartOfCluster));
  return length < kShortestRowOfCluster ? 1 : min(by_gpu, by_length);
}

bool keeps_gpu_busy(int64_t rows, int64_t length, int64_t parts) {
  return 4 * rows * parts >= 3 * current_device().multiprocessors || length <= parts * kLongestRowForOneBlock;
}

// Returns whether blocks have run the top k on chip.
template <class Word>
bool try_blocks(Context& context, const Input<Word>& input, const TopK& task) {
  const int64_t rows = input.rows.rows, length = input.length, k = task.selected.per_row;
  const int64_t parts =
      min(min(length / kShortestPart, kMostRecordsOfParts / k), current_device().multiprocessors / rows);
  const bool repays_parts = parts >= 2 && length >= kShortestSharedRow &&
                            length >= parts * k * kElementsPerRecordOfPart &&
                            keeps_gpu_busy(rows, length, parts);
  if (const int largest = largest_top_k_cluster<Word>(); largest >= 2) {
    const int64_t best = cluster_for(rows, length),
                  blocks = std::bit_floor(uint64_t(clamp(best, 2, largest)));
    const bool are_parts_quicker =
        repays_parts && parts > 2 * blocks && length / blocks > kLongestRowForHalfBlock;
    const BlockConfig config = top_k_config<Word>(rows * blocks, length, k, blocks);
    if (config.fits() && prefers("topk.cluster_per_row",
                                 best >= 2 && keeps_gpu_busy(rows, length, blocks) && !are_parts_quicker))
      return top_k_by_clusters(context, input, task, with_margin(config, length)), true;
  }
  if (const int64_t part = input.part_length(max(parts, 1)); parts >= 2 && part >= k) {
    const BlockConfig config = top_k_config<Word>(rows * parts, part, k),
                      last = finishing_config<Word>(rows, parts * k, k);
    if (config.fits() && last.fits() && prefers("topk.blocks_per_row", repays_parts)) {
      const auto firsts = first_records_of_parts(context, input, task, with_margin(config, part), parts);
      return finish_on_chip(context, input, task, firsts, last), true;
    }
  }
  const BlockConfig config = top_k_config<Word>(rows, length, k);
  if (!config.fits() || !prefers("topk.block_per_row", keeps_gpu_busy(rows, length, 1))) return false;
  return top_k_by_clusters(context, input, task, with_margin(config, length)), true;
}

template <class Word>
void choose_top_k(Context& context, const Input<Word>& input, const TopK& task) {
  const int64_t rows = input.rows.rows, length = input.length, k = task.selected.per_row;
  if (length <= kLongestRowInRegisters && prefers("topk.short_rows", k <= kMostMergeRounds))
    return top_k_of_short_rows(context, input, task);
  if (k <= kWarpSize && prefers("topk.warp_per_row", is_warp_quicker(rows, length, k)))
    return top_k_by_warps(context, input, task);
  if (k <= kLargestSortOnChip && try_blocks(context, input, task)) return;
  if (prefers("topk.by_sorting", is_sorting_quicker_for_top(input.rows, k)))
    return top_k_by_sorting(context, input, task);

  settle_for("topk.whole_grid");
  const SplitRecords<Word> firsts = first_records_by_grid(context, input, k, choose_margin());
  if (k <= kLargestSortOnChip) {
    const BlockConfig config = finishing_config<Word>(rows, k, k);
    if (config.fits()) return finish_on_chip(context, input, task, firsts, config);
  }
  finish_by_sorting(context, input, task, firsts);
}

bool is_sorting_quicker_for_ranks(const StridedRows& rows, int64_t ranks) {
  const int64_t length = rows.per_row(), elements = rows.rows * length;
  if (length <= kLongestCheaplySortedRow)
    return ranks > kMostSelectedQuantilesOfShortRows && ranks * length > kMergedInTimeOfRow;
  if (length <= kLongestRowForOneBlock) return ranks > kMostSelectedQuantiles;
  const int64_t further_passes = (ranks - 1) / kMostBrackets;
  // Bytes take one pass of the sort, which beats even the first grid pass. Two passes do not.
  return ranks > kMostSelectedQuantilesOfLongRows || elements <= further_passes * kSortedDuringGridPass ||
         (width_of(rows.values.dtype) == 1 && elements <= kSortedDuringGridPass / 2);
}

template <class Word>
BlockConfig ranks_config(int64_t blocks, int64_t length, double share) {
  BlockConfig config = BlockConfig::for_sample<Word>(
      min(length / kElementsPerSample, kUsualSamples), 0,
      [=](int64_t samples) { return candidate_capacity(length, samples, share, false); });
  if (length <= min(max(config.capacity * 3 / 2, kLongestUnsampledRow), BlockConfig::most_records<Word>()))
    config = BlockConfig::for_records(length, 0);
  return config.with_threads<Word>(blocks, length, 1, length / kGroupSize);
}

template <class Word>
void choose_ranks(Context& context, const Input<Word>& input, const Ranks& ranks) {
  const int64_t length = input.length, blocks = input.rows.rows * ranks.per_row();
  if (length == 0) return ranks_of_short_rows(context, input, ranks);  // No other method takes empty rows.
  if constexpr (sizeof(Word) == 4) {
    const bool suits_threads = !ranks.are_quantiles() && !input.rows.mask.data && input.rows.runs == 1 &&
                               length <= longest_row_of_thread(input.width);
    if (suits_threads &&
        prefers("kth.thread_per_row", input.rows.rows >= kFewestRowsForThreads && length > kGroupSize))
      return kth_by_threads(context, input, ranks.kth);
  }
  if (prefers("kth.by_sorting", is_sorting_quicker_for_ranks(input.rows, ranks.per_row())))
    return ranks_by_sorting(context, input, ranks);
  if (length <= kLongestRowInRegisters && prefers("kth.short_rows", true))
    return ranks_of_short_rows(context, input, ranks);
  const BlockConfig config = ranks_config<Word>(blocks, length, ranks.widest_share(length));
  if (config.fits() && prefers("kth.block_per_row", length <= kLongestRowForOneBlock ||
                                                        blocks >= current_device().multiprocessors))
    return ranks_by_blocks(context, input, ranks, with_margin(config, length));
  settle_for("kth.whole_grid");
  ranks_by_grid(context, input, ranks, choose_margin());
}

void dispatch_top_k(Context& context, const StridedRows& rows, const TopK& task) {
  visit_input(rows, task.largest, for_kernels(context, task.lengths),
              [&](const auto& input) { choose_top_k(context, input, task); });
}

void dispatch_kth_value(Context& context, const StridedRows& rows, const KthValue& task) {
  visit_input(rows, false, {}, [&](const auto& input) { choose_ranks(context, input, {task}); });
}

void dispatch_quantiles(Context& context, const StridedRows& rows, const Quantiles& task) {
  Ranks ranks{.quantiles = task};
  ranks.quantiles.q = for_kernels(context, task.q);
  visit_input(rows, false, {}, [&](const auto& input) { choose_ranks(context, input, ranks); });
}

__global__ void neighbours_kernel(const __grid_constant__ Neighbours task) {
  const int64_t item = grid_thread_index(), levels = task.q.count;
  if (item < task.rows * levels) write_neighbours(task, item / levels, item % levels);
}

void find_all_neighbours(Context& context, const Neighbours& task) {
  constexpr int kThreads = 128;
  Neighbours uploaded = task;
  uploaded.q = for_kernels(context, task.q);
  launch<neighbours_kernel>(context, {ceil_div(task.rows * task.q.count, kThreads), kThreads}, uploaded);
}

}  // namespace

GPUOPS_EXPORT(top_k, dispatch_top_k);
GPUOPS_EXPORT(kth_value, dispatch_kth_value);
GPUOPS_EXPORT(quantiles, dispatch_quantiles);
GPUOPS_EXPORT(find_neighbours, find_all_neighbours);

}  // namespace gpuops::select
