// Chooses the method of each selection on the GPU. methods.cuh lists them, and tuning.h has the thresholds.
#include "core/method.h"
#include "device/upload.cuh"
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

Numbers on_device(Context& context, Numbers numbers) {
  if (!numbers.data || !numbers.is_on_host) return numbers;
  const size_t bytes = numbers.count * width_of(numbers.dtype);
  if (bytes > sizeof(numbers.copy))
    return {upload(context, numbers.data, bytes), numbers.dtype, numbers.count};
  __builtin_memcpy(numbers.copy, numbers.data, bytes);
  numbers.is_inline = true;
  return numbers;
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

// Returns whether it has run the top k with `parts` blocks for each row.
template <class Word>
bool try_blocks(Context& context, const Input<Word>& input, const TopK& task, int64_t parts,
                const char* method, bool is_quicker) {
  const int64_t k = task.selected.per_row, blocks = input.rows.rows * parts,
                length = input.part_length(parts);
  const BlockConfig config = BlockConfig::make<Word>(blocks, length, spare_to_sort(k), [=](int64_t samples) {
    return max(candidate_capacity(length, samples, min(double(k) / length, 1), true), parts * k);
  });
  const bool keeps_gpu_busy =
      4 * blocks >= 3 * current_device().multiprocessors || length <= kLongestRowForOneBlock;
  if (!config.fits() || !prefers(method, is_quicker && keeps_gpu_busy)) return false;
  top_k_by_blocks(context, input, task, with_margin(config, length), parts);
  return true;
}

template <class Word>
void choose_top_k(Context& context, const Input<Word>& input, const TopK& task) {
  const int64_t rows = input.rows.rows, length = input.length, k = task.selected.per_row;
  if (length <= kLongestRowInRegisters && prefers("topk.short_rows", k <= kMostMergeRounds))
    return top_k_of_short_rows(context, input, task);
  if (k <= kWarpSize && prefers("topk.warp_per_row", is_warp_quicker(rows, length, k)))
    return top_k_by_warps(context, input, task);
  if (k <= kLargestSortOnChip) {
    // Parts wait for each other, so each must have a multiprocessor.
    const int64_t parts =
        min(min(length / kShortestPart, kMostRecordsOfParts / k), current_device().multiprocessors / rows);
    const bool repays_parts = length >= kShortestSharedRow && length >= parts * k * kElementsPerRecordOfPart;
    if (parts >= 2 && try_blocks(context, input, task, parts, "topk.blocks_per_row", repays_parts)) return;
    if (try_blocks(context, input, task, 1, "topk.block_per_row", true)) return;
  }
  if (prefers("topk.by_sorting", is_sorting_quicker_for_top(input.rows, k)))
    return top_k_by_sorting(context, input, task);

  settle_for("topk.whole_grid");
  const SplitRecords<Word> firsts = first_records_by_grid(context, input, k, choose_margin());
  if (k <= kLargestSortOnChip) {
    const BlockConfig config = BlockConfig::make<Word>(rows, k, spare_to_sort(k), [=](int64_t) { return k; });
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
void choose_ranks(Context& context, const Input<Word>& input, const Ranks& ranks) {
  const int64_t length = input.length, blocks = input.rows.rows * ranks.per_row();
  if (length == 0) return ranks_of_short_rows(context, input, ranks);  // No other method takes empty rows.
  if (prefers("kth.by_sorting", is_sorting_quicker_for_ranks(input.rows, ranks.per_row())))
    return ranks_by_sorting(context, input, ranks);
  if (length <= kLongestRowInRegisters && prefers("kth.short_rows", true))
    return ranks_of_short_rows(context, input, ranks);
  const BlockConfig config = BlockConfig::make<Word>(blocks, length, 0, [&](int64_t samples) {
    return candidate_capacity(length, samples, ranks.widest_share(length), false);
  });
  if (config.fits() && prefers("kth.block_per_row", length <= kLongestRowForOneBlock ||
                                                        blocks >= current_device().multiprocessors))
    return ranks_by_blocks(context, input, ranks, with_margin(config, length));
  settle_for("kth.whole_grid");
  ranks_by_grid(context, input, ranks, choose_margin());
}

void dispatch_top_k(Context& context, const StridedRows& rows, const TopK& task) {
  visit_input(rows, task.largest, on_device(context, task.lengths),
              [&](const auto& input) { choose_top_k(context, input, task); });
}

void dispatch_kth_value(Context& context, const StridedRows& rows, const KthValue& task) {
  visit_input(rows, false, {}, [&](const auto& input) { choose_ranks(context, input, {task}); });
}

void dispatch_quantiles(Context& context, const StridedRows& rows, const Quantiles& task) {
  Ranks ranks{.quantiles = task};
  ranks.quantiles.q = on_device(context, task.q);
  visit_input(rows, false, {}, [&](const auto& input) { choose_ranks(context, input, ranks); });
}

__global__ void neighbours_kernel(const __grid_constant__ Neighbours task) {
  const int64_t item = grid_thread_index(), levels = task.q.count;
  if (item < task.rows * levels) write_neighbours(task, item / levels, item % levels);
}

void find_all_neighbours(Context& context, const Neighbours& task) {
  constexpr int kThreads = 128;
  Neighbours uploaded = task;
  uploaded.q = on_device(context, task.q);
  launch<neighbours_kernel>(context, {ceil_div(task.rows * task.q.count, kThreads), kThreads}, uploaded);
}

}  // namespace

GPUOPS_EXPORT(top_k, dispatch_top_k);
GPUOPS_EXPORT(kth_value, dispatch_kth_value);
GPUOPS_EXPORT(quantiles, dispatch_quantiles);
GPUOPS_EXPORT(find_neighbours, find_all_neighbours);

}  // namespace gpuops::select
