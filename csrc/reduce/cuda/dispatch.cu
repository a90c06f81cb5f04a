// Chooses the CUDA method for a reduction.
//
// The segmented reduction takes any job, and needs the entries of each group to be neighbours. Ragged groups
// are that already, and others are sorted by id. For a sum of narrow rows, or of few, that sort costs more
// than atomics do.
#include "core/method.h"
#include "reduce/cuda/methods.h"
#include "reduce/cuda/tuning.h"

namespace gpuops::reduce {
namespace {

// Returns whether atomics took the job.
bool try_atomics(Context& context, const Reduction& job) {
  const int64_t width = job.input.width, cells = job.groups.count * width;
  const DType dtype = job.output.dtype;
  // Integer sums do not depend on their order.
  const bool may_reorder = !job.is_reproducible || !is_float(dtype);
  if (job.groups.are_ragged() || !is_plain_sum(job) || !may_reorder || cells >= INT32_MAX ||
      width > kWidestAtomicRow)
    return false;

  // A long sum stalls in float32. Adding into an existing array is torch's index_add, which stalls sooner.
  const bool is_exact_enough =
      job.entries <= tuning::kMostEntriesInFloat32 || job.output.start == Start::kInclude;
  const bool has_atomics = width_of(dtype) == 8 || dtype == DType::kFloat32;
  const bool needs_no_totals = has_atomics && (dtype != DType::kFloat32 || is_exact_enough);
  const bool are_totals_small = cells * 8 <= job.entries * tuning::kTotalsBytesPerEntry;
  const bool is_light =
      width <= tuning::kWidestAtomicRow || job.entries * width <= tuning::kMostAtomicElements;
  if (!prefers("reduce.atomic", is_light && (needs_no_totals || are_totals_small))) return false;

  if (has_atomics && prefers("reduce.totals.narrow", needs_no_totals)) {
    if (job.output.start == Start::kFill) fill_all_groups(context, job);
    add_into_output(context, job);
  } else {
    settle_for("reduce.totals.wide");
    add_into_totals(context, job);
  }
  return true;
}

Arrangements arrange(Context& context, const Reduction& job) {
  if (job.groups.are_ragged()) return {{.rows = job.input.data}};
  const bool carries_rows = can_carry_rows(job) && prefers("reduce.rows.carried", true);
  if (!carries_rows) settle_for("reduce.rows.gathered");
  const bool checks_order = prefers("reduce.order.checked", job.entries >= tuning::kFewestEntriesToCheck);
  if (!checks_order) settle_for("reduce.order.unchecked");
  return arrange_by_key(context, job, carries_rows, checks_order);
}

void fill_groups(Context& context, const Reduction& job, const Arrangements& orders) {
  const bool has_wide_rows = job.input.width * width_of(job.output.dtype) >= tuning::kNarrowestSearchedRow;
  if (prefers("reduce.fill.empty_groups", has_wide_rows && job.entries >= job.groups.count))
    return fill_empty_groups(context, job, orders);
  settle_for("reduce.fill.all_groups");
  fill_all_groups(context, job);
}

void dispatch(Context& context, const Reduction& job) {
  const bool fills = job.output.start == Start::kFill;
  if (job.entries == 0 || job.input.count == 0) return fills ? fill_all_groups(context, job) : void();
  if (try_atomics(context, job)) return;

  settle_for("reduce.sorted");
  const Arrangements orders = arrange(context, job);
  if (fills) fill_groups(context, job, orders);
  const auto reduce = [&]<class Reducer>() { reduce_runs<Reducer>(context, job, orders); };
  const DType accumulator = accumulator_of(job);
  accumulator == DType::kFloat32   ? visit_reducer<float>(job, reduce)
  : accumulator == DType::kFloat64 ? visit_reducer<double>(job, reduce)
                                   : visit_reducer<int64_t>(job, reduce);
}

}  // namespace

GPUOPS_EXPORT(reduce_rows, dispatch);

}  // namespace gpuops::reduce
