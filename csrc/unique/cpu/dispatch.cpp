// The CPU's choices. Within the limits that they set, the survey in plan.h chooses by the data.
#include "core/method.h"
#include "unique/finder.h"

namespace gpuops::unique {
namespace {

// Fewer keys are sorted sooner than a survey would pay for itself.
constexpr int64_t kLeastSurveyed = 1 << 9;

// A direct table's marks take at most 4 bytes a key, and 32 MiB in all.
constexpr int64_t widest_range(int64_t keys) { return clamp(32 * keys, 1 << 16, 1 << 28); }

// With more distinct keys, a hash table saves too little of the sort, or leaves the cache.
constexpr int64_t most_hashed(int64_t keys) { return min(keys / 4, 3 << 20); }

}  // namespace

std::optional<Limits> table_limits(const FlatKeys& keys, const Request&) {
  if (prefers("unique.sort", keys.length < kLeastSurveyed)) return std::nullopt;
  if (width_of(keys.dtype) > 2 && prefers("unique.hash_table", false))
    return Limits{.distinct = tuning::most_hashed_if_forced(keys.length)};
  settle_for("unique.any_table");
  return Limits{widest_range(keys.length), most_hashed(keys.length)};
}

bool takes_one_pass(const Slices&) { return false; }

GPUOPS_EXPORT(find_distinct, rank_and_write<&Finder::rank_distinct>);
GPUOPS_EXPORT(find_runs, rank_and_write<&Finder::rank_runs>);
GPUOPS_EXPORT(gather_slices, copy_slices);

}  // namespace gpuops::unique
