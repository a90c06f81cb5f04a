// Chooses the method of each selection on the CPU.
#include "core/method.h"
#include "host/compare_all.h"
#include "host/threads.h"
#include "select/cpu/methods.h"
#include "select/cpu/tuning.h"
#include "select/quantile.h"

namespace gpuops::select {
namespace {

// With fewer rows than this, over half of a vector's lanes would be idle.
constexpr int kLeastRowsForLanes = 8;

// For more quantiles than this, one sort is quicker than a cutoff for each.
constexpr int kMostCutoffs = 4;

// Returns how many threads share each row. They do so only if the rows are too few to spread evenly.
int choose_parts(const StridedRows& rows) {
  const int threads = threads_for(rows.per_row() / 2);
  if (prefers("select.threads.share_rows", threads > 1 && rows.rows < 4 * threads)) return max(threads, 2);
  settle_for("select.threads.own_rows");
  return 1;
}

bool fit_in_lanes(const StridedRows& rows, int64_t kept) {
  return kept <= kMostKeptInLanes && rows.per_row() <= INT32_MAX;
}

bool are_lanes_quicker_for_top(const StridedRows& rows, int64_t k) {
  // An insertion takes a step for each element that is kept, and a vector holds half as many 64-bit keys.
  const int64_t length = rows.per_row(), steps = width_of(rows.values.dtype) == 8 ? 2 * k : k;
  if (rows.rows < kLeastRowsForLanes) return false;
  // In a long column, few elements are inserted at all.
  if (rows.are_rows_interleaved()) return length <= 64 || steps <= 32 || length >= 4 * k * steps;
  return length <= 32 || (length <= 64 && steps <= 24) ||
         (steps <= 8 && length <= 1024 && steps * length <= 2048);
}

Picking choose_picking(int64_t length, int64_t k) {
  if (k <= kMostKeptRunning && prefers("topk.running_bound", length <= kBatch || 8 * k <= length))
    return Picking::kByRunningBound;
  settle_for("topk.by_cutoff");
  return Picking::kByCutoff;
}

void dispatch_top_k(Context& context, const StridedRows& rows, const TopK& task) {
  const int64_t k = task.selected.per_row;
  if (fit_in_lanes(rows, k) && prefers("topk.rows_in_lanes", are_lanes_quicker_for_top(rows, k)))
    return top_k_in_lanes(rows, task);
  const Picking picking = choose_picking(rows.per_row(), k);
  const int parts = choose_parts(rows);
  if (k <= kMostCompared && prefers("topk.order.compare_all", true))
    return pick_and_compare(rows, task, picking, parts);
  settle_for("topk.order.by_sorting");
  pick_and_sort(context, rows, task, picking, parts);
}

// To find a rank, the lanes must keep all the elements up to it.
bool takes_lanes_for_ranks(const StridedRows& rows, int64_t kept) {
  const bool are_short = rows.per_row() <= 64 || (rows.per_row() <= 256 && kept <= 8);
  return fit_in_lanes(rows, kept) &&
         prefers("kth.rows_in_lanes", rows.rows >= kLeastRowsForLanes && are_short);
}

void dispatch_kth_value(Context&, const StridedRows& rows, const KthValue& task) {
  if (takes_lanes_for_ranks(rows, task.rank + 1)) return kth_value_in_lanes(rows, task);
  settle_for("kth.by_cutoff");
  kth_value_by_cutoff(rows, task, choose_parts(rows));
}

void dispatch_quantiles(Context& context, const StridedRows& rows, const Quantiles& task) {
  if (takes_lanes_for_ranks(rows, rows.per_row())) return quantiles_in_lanes(rows, task);
  const int parts = choose_parts(rows);
  if (rows.per_row() > 0 && prefers("kth.by_sorting", task.q.count > kMostCutoffs))
    return quantiles_by_sorting(context, rows, task, parts);
  settle_for("kth.by_cutoff");
  quantiles_by_cutoffs(rows, task, parts);
}

void find_all_neighbours(Context&, const Neighbours& task) {
  constexpr int64_t kStepsPerQuantile = 16;
  parallel_each(task.rows, kStepsPerQuantile * task.q.count, [task](int64_t row) {
    for (int64_t which = 0; which < task.q.count; ++which) write_neighbours(task, row, which);
  });
}

}  // namespace

GPUOPS_EXPORT(top_k, dispatch_top_k);
GPUOPS_EXPORT(kth_value, dispatch_kth_value);
GPUOPS_EXPORT(quantiles, dispatch_quantiles);
GPUOPS_EXPORT(find_neighbours, find_all_neighbours);

}  // namespace gpuops::select
