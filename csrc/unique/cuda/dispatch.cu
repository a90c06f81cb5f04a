// The GPU's choices. Within the limits that they set, the survey in plan.h chooses by the data.
#include "core/method.h"
#include "unique/cuda/runs.cuh"
#include "unique/cuda/tuning.cuh"
#include "unique/finder.h"

namespace gpuops::unique {

std::optional<Limits> table_limits(const FlatKeys& keys, const Request& request) {
  if (prefers("unique.sort", keys.length < tuning::least_surveyed(width_of(keys.dtype)))) return std::nullopt;
  if (width_of(keys.dtype) > 2 && prefers("unique.hash_table", false))
    return Limits{.distinct = tuning::most_hashed_if_forced(keys.length)};
  settle_for("unique.any_table");

  const bool is_counted = request.wants_counts || request.wants_index;
  Limits limits{tuning::widest_range(keys.length),
                tuning::most_hashed(keys.length, is_counted, request.wants_positions())};
  if (is_counted)
    limits.distinct_in_range = tuning::most_counted_directly(keys.length, request.wants_positions());
  // Sorting 64-bit keys with their positions costs twice as much, unless few of their bits vary.
  if (width_of(keys.dtype) == 8 && request.wants_positions()) {
    limits.distinct_if_narrow = limits.distinct;
    limits.distinct = tuning::most_hashed(2 * keys.length, is_counted);
  }
  return limits;
}

bool takes_one_pass(const Slices& slices) {
  if (slices.are_elements() && slices.length <= INT32_MAX && prefers("unique.runs.in_one_pass", true))
    return true;
  settle_for("unique.runs.by_marks");
  return false;
}

void write_runs(Context& context, Needed needed, const SortedKeys& sorted, const Marks& marks,
                const Results& results) {
  if (results.inverse && sorted.order && sorted.order.width == sizeof(int32_t) &&
      prefers("unique.inverse.by_windows", sorted.keys.length > tuning::most_scattered_at_once())) {
    Results all_but_inverse = results;
    all_but_inverse.inverse = nullptr;
    write_marked_runs(context, needed, sorted, marks, all_but_inverse);
    return invert_by_windows(context, needed, sorted, marks, results.inverse);
  }
  if (results.inverse) settle_for("unique.inverse.at_once");
  write_marked_runs(context, needed, sorted, marks, results);
}

GPUOPS_EXPORT(find_distinct, rank_and_write<&Finder::rank_distinct>);
GPUOPS_EXPORT(find_runs, rank_and_write<&Finder::rank_runs>);
GPUOPS_EXPORT(gather_slices, copy_slices);

}  // namespace gpuops::unique
