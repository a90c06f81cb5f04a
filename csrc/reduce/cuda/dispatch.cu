// Chooses the CUDA method for a reduction.
//
// The segmented reduction takes any job, and needs the entries of each group to be neighbours. Ragged groups
// are that already, and others are sorted by id. For a sum of narrow rows, or of few, that sort costs more
// than atomics do.
#include "core/method.h"
#include "device/launch.cuh"
#include "reduce/cuda/methods.h"
#include "reduce/cuda/tuning.h"

namespace gpuops::reduce {
namespace {

// The time of atomics grows with the elements, and that of the sort with the entries, from a higher start.
bool are_atomics_quicker(int64_t entries, int64_t width, int64_t totals_bytes) {
  const bool stay_in_l2 = totals_bytes <= current_device().l2_bytes / 2;
  const int64_t most_elements =
      tuning::kMostAtomicElements * (width <= tuning::kWidestRowOfMoreElements ? 2 : 1);
  return width <= (stay_in_l2 ? tuning::kWidestRowInL2 : tuning::kWidestAtomicRow) ||
         entries * width <= most_elements;
}

// Returns whether atomics took the job.
bool try_atomics(Context& context, const Reduction& job) {
  const int64_t width = job.input.width, cells = job.groups.count * width;
  const DType dtype = job.output.dtype;
  // Integer sums do not depend on their order.
  const bool may_reorder = !job.is_reproducible || !is_float(dtype);
  if (job.groups.are_ragged() || !is_plain_sum(job) || !may_reorder || max(cells, job.entries) >= INT32_MAX ||
      width > kWidestAtomicRow)
    return false;

  // Atomics on float32 lose accuracy in a long sum, and flush subnormals. They serve only for adding into an
  // existing array, which is torch's index_add, and is no more accurate there.
  const bool can_add_directly =
      width_of(dtype) == 8 || (dtype == DType::kFloat32 && job.output.start == Start::kInclude);
  const int64_t totals_bytes = cells * 8;
  const bool has_room = can_add_directly || totals_bytes <= job.entries * tuning::kTotalsBytesPerEntry;
  if (!prefers("reduce.atomic", has_room && are_atomics_quicker(job.entries, width, totals_bytes)))
    return false;

  if (can_add_directly && prefers("reduce.totals.narrow", true)) {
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

// Fills every group now, or returns the cleared flags by which the empty ones can be found afterwards.
bool* prepare_fill(Context& context, const Reduction& job) {
  const int64_t row_bytes = job.input.width * width_of(job.output.dtype), groups = job.groups.count;
  const bool is_large =
      row_bytes >= tuning::kNarrowestFlaggedRow && row_bytes * groups >= tuning::kSmallestFlaggedOutput;
  if (prefers("reduce.fill.empty_groups", is_large && job.entries >= groups))
    return cleared_scratch<bool>(context, groups);
  settle_for("reduce.fill.all_groups");
  fill_all_groups(context, job);
  return nullptr;
}

// Returns no partials unless it has done the first level.
Partials try_long_segments(Context& context, const Reduction& job, bool* are_written) {
  const bool are_numbers = job.input.dtype == DType::kFloat32 && can_carry_rows(job);
  const bool has_float_state =
      accumulator_for(job.output.dtype) == DType::kFloat32 && job.op != Op::kLogSumExp;
  if (!job.groups.are_ragged() || !are_numbers || !has_float_state) return {};
  const bool is_quicker =
      job.entries >= max(job.groups.count * tuning::kShortestLongSegment, tuning::kFewestNumbersForWarps);
  if (prefers("reduce.segments.by_warps", is_quicker)) return reduce_long_segments(context, job, are_written);
  settle_for("reduce.segments.by_threads");
  return {};
}

void dispatch(Context& context, const Reduction& job) {
  const bool fills = job.output.start == Start::kFill;
  if (job.entries == 0 || job.input.count == 0) return fills ? fill_all_groups(context, job) : void();
  if (try_atomics(context, job)) return;

  settle_for("reduce.sorted");
  bool* are_written = fills ? prepare_fill(context, job) : nullptr;
  const Arrangements orders = arrange(context, job);
  const Partials partials = try_long_segments(context, job, are_written);
  const auto reduce = [&]<class Reducer>() {
    reduce_runs<Reducer>(context, job, orders, partials, are_written);
  };
  const DType accumulator = accumulator_for(job.output.dtype);
  accumulator == DType::kFloat32   ? visit_reducer<float>(job, reduce)
  : accumulator == DType::kFloat64 ? visit_reducer<double>(job, reduce)
                                   : visit_reducer<int64_t>(job, reduce);
  if (are_written) fill_empty_groups(context, job, are_written);
}

}  // namespace

GPUOPS_EXPORT(reduce_rows, dispatch);

}  // namespace gpuops::reduce
