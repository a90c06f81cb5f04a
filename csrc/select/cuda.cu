// Chooses how the GPU selects.
#include "device/upload.cuh"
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

}  // namespace

void top_k(Context& context, Sorts& sorts, const StridedRows& rows, const TopK& task) {
  visit_input(rows, task.largest, on_device(context, task.lengths), [&](const auto& input) {
    if (top_k_of_short_rows(context, input, task) || top_k_by_blocks(context, input, task)) return;
    if (prefers("topk.by_sorting",
                task.selected.per_row > rows.per_row() / tuning::kLeastElementsPerSelected))
      return top_k_by_sorting(context, sorts, input, task);
    settle_for("topk.whole_grid");
    top_k_by_grid(context, sorts, input, task);
  });
}

void kth_value(Context& context, const StridedRows& rows, const KthValue& task) {
  visit_input(rows, false, {}, [&](const auto& input) {
    if (ranks_of_short_rows(context, input, {task}) || ranks_by_blocks(context, input, {task})) return;
    settle_for("rank.whole_grid");
    ranks_by_grid(context, input, {task});
  });
}

void quantiles(Context& context, Sorts& sorts, const StridedRows& rows, const Quantiles& task) {
  Ranks ranks{.quantiles = task};
  ranks.quantiles.q = on_device(context, task.q);
  const bool are_long = rows.per_row() > tuning::kLongestRowForOneBlock;
  const bool are_many =
      task.q.count > (are_long ? tuning::kMostSelectedQuantilesOfLongRows : tuning::kMostSelectedQuantiles);
  visit_input(rows, false, {}, [&](const auto& input) {
    if (rows.per_row() > 0 && prefers("rank.by_sorting", are_many))
      return ranks_by_sorting(context, sorts, input, ranks);
    if (ranks_of_short_rows(context, input, ranks) || ranks_by_blocks(context, input, ranks)) return;
    settle_for("rank.whole_grid");
    ranks_by_grid(context, input, ranks);
  });
}

void top_k_top_p(Context& context, const StridedRows& rows, const TopKTopP& task) {
  const TopKTopP uploaded{on_device(context, task.k), on_device(context, task.p), task.output};
  visit_input(rows, true, {}, [&](const auto& input) { keep_nucleus(context, input, uploaded); });
}

}  // namespace gpuops::select
