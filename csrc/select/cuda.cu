// Chooses how the GPU selects.
#include "device/upload.cuh"
#include "select/neighbours.h"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

template <class F>
void visit_input(const StridedRows& rows, bool descending, Numbers lengths, F&& f) {
  if (width_of(rows.values.dtype) == 8 || rows.per_row() > INT32_MAX)
    return f(Input<uint64_t>(rows, descending, lengths));
  f(Input<uint32_t>(rows, descending, lengths));
}

Numbers on_device(Context& context, Numbers numbers) {
  if (!numbers.data || !numbers.is_on_host || numbers.hold_inline()) return numbers;
  return {upload(context, numbers.data, numbers.count * width_of(numbers.dtype)), numbers.dtype,
          numbers.count};
}

__global__ void neighbours_kernel(const __grid_constant__ Neighbours neighbours) {
  const int64_t item = int64_t(blockIdx.x) * blockDim.x + threadIdx.x, levels = neighbours.q.count;
  if (item < neighbours.rows * levels) neighbours.find(item / levels, item % levels);
}

bool is_sorting_quicker(const StridedRows& rows, int64_t ranks) {
  const int64_t elements = rows.rows * rows.per_row();
  if (rows.per_row() <= tuning::kLongestRowForOneBlock) {
    const bool are_short = rows.per_row() <= tuning::kLongestCheaplySortedRow;
    return are_short ? ranks > tuning::kMostSelectedQuantilesOfShortRows &&
                           ranks * rows.per_row() > tuning::kMergedInTimeOfRow
                     : ranks > tuning::kMostSelectedQuantiles;
  }
  const int64_t further_passes = (ranks - 1) / tuning::kQuantilesOfGridPass;
  return ranks > tuning::kMostSelectedQuantilesOfLongRows ||
         elements <= further_passes * tuning::kSortedDuringGridPass ||
         (width_of(rows.values.dtype) <= 2 && elements <= tuning::kSortedDuringGridPass / 2);
}

// A `k` that does not fit a block takes two sorts of its own, whose launches outlast one of a modest input.
bool is_sorting_quicker_for_top(const StridedRows& rows, int64_t k) {
  const int64_t modest = int64_t(tuning::kSortedDuringGridPass) * 4 / width_of(rows.values.dtype);
  return k > rows.per_row() / tuning::kLeastElementsPerSelected ||
         (k > tuning::kLargestSortOnChip && rows.rows * rows.per_row() <= modest);
}

void find_ranks(Context& context, Sorts& sorts, const StridedRows& rows, const Ranks& ranks) {
  visit_input(rows, false, {}, [&](const auto& input) {
    if (rows.per_row() > 0 && prefers("kth.by_sorting", is_sorting_quicker(rows, ranks.per_row())))
      return ranks_by_sorting(context, sorts, input, ranks);
    if (ranks_of_short_rows(context, input, ranks) || ranks_by_blocks(context, input, ranks)) return;
    settle_for("kth.whole_grid");
    ranks_by_grid(context, input, ranks);
  });
}

}  // namespace

void top_k(Context& context, Sorts& sorts, const StridedRows& rows, const TopK& task) {
  visit_input(rows, task.largest, on_device(context, task.lengths), [&](const auto& input) {
    if (top_k_of_short_rows(context, input, task) || top_k_by_warps(context, input, task) ||
        top_k_by_blocks(context, input, task))
      return;
    if (prefers("topk.by_sorting", is_sorting_quicker_for_top(rows, task.selected.per_row)))
      return top_k_by_sorting(context, sorts, input, task);
    settle_for("topk.whole_grid");
    top_k_by_grid(context, sorts, input, task);
  });
}

void kth_value(Context& context, Sorts& sorts, const StridedRows& rows, const KthValue& task) {
  find_ranks(context, sorts, rows, {task});
}

void quantiles(Context& context, Sorts& sorts, const StridedRows& rows, const Quantiles& task) {
  Ranks ranks{.quantiles = task};
  ranks.quantiles.q = on_device(context, task.q);
  find_ranks(context, sorts, rows, ranks);
}

void top_k_top_p(Context& context, const StridedRows& rows, const TopKTopP& task) {
  const TopKTopP uploaded{on_device(context, task.k), on_device(context, task.p), task.output};
  visit_input(rows, true, {}, [&](const auto& input) { keep_nucleus(context, input, uploaded); });
}

void find_neighbours(Context& context, Neighbours neighbours) {
  constexpr int kThreads = 128;
  neighbours.q = on_device(context, neighbours.q);
  launch<neighbours_kernel>(context, {ceil_div(neighbours.rows * neighbours.q.count, kThreads), kThreads},
                            neighbours);
}

}  // namespace gpuops::select
