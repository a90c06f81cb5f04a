// Chooses the CPU's method for a reduction.
#include <algorithm>

#include "core/method.h"
#include "host/threads.h"
#include "reduce/cpu/methods.h"
#include "reduce/cpu/tuning.h"

namespace gpuops::reduce {
namespace {

bool suits_tables(const Reduction& job) {
  const int64_t state_bytes = job.output.positions || job.op == Op::kLogSumExp ? 16 : 8;
  const double bytes = double(job.groups.count) * (job.input.width * state_bytes + 8);
  return bytes <= tuning::kSmallTableBytes ||
         (job.input.width <= tuning::kWidestDirectRow && bytes <= job.entries * tuning::kTableBytesPerEntry);
}

bool suits_sparse_sums(const Reduction& job) {
  return job.input.width <= tuning::kWidestDirectRow &&
         job.groups.count <= job.entries * tuning::kMostGroupsForEntry;
}

Arrangement arrange(Context& context, const Reduction& job) {
  if (job.groups.are_ragged()) return {.rows = job.input.data};
  uint32_t* keys = context.scratch<uint32_t>(job.entries);
  parallel_ranges(job.entries, 2, [job, keys](int64_t begin, int64_t end) {
    for (int64_t entry = begin; entry < end; ++entry)
      keys[entry] = key_of(job, entry, job.groups.ids.indices[entry]);
  });
  if (std::is_sorted(keys, keys + job.entries)) return {.keys = keys, .rows = job.input.data};
  const bool carries_rows = can_carry_rows(job) && prefers("reduce.rows.carried", true);
  if (!carries_rows) settle_for("reduce.rows.gathered");
  return sort_entries(context, job, keys, carries_rows);
}

void dispatch(Context& context, const Reduction& job) {
  if (job.input.count == 0 || job.entries == 0) return fill_groups(job);
  if (!job.groups.are_ragged() && prefers("reduce.direct", suits_tables(job)))
    return reduce_in_tables(context, job);
  fill_groups(job);
  if (!job.groups.are_ragged() && can_sum_sparsely(job) && prefers("reduce.sparse", suits_sparse_sums(job)))
    return sum_sparsely(context, job);
  settle_for("reduce.sorted");
  reduce_runs(context, job, arrange(context, job));
}

}  // namespace

GPUOPS_EXPORT(reduce_rows, dispatch);

}  // namespace gpuops::reduce
