// Chooses how the CPU filters. rank/methods.h lists the methods.
#include "core/method.h"
#include "rank/batches.h"

namespace gpuops::rank {
namespace {

constexpr int64_t kBatchKeys = 1 << 20;  // A batch of this size stays in the cache.

void filter_by_best_method(Context& context, const Filter& filter) {
  if (is_small_square_median(filter.dtype, filter.window, filter.wanted) &&
      prefers("rank_filter.networks", true))
    return median_by_networks(context, filter);
  if (most_area(filter.window) <= kLargestSortedWindow && prefers("rank_filter.whole_sorts", true))
    return Batches(context, filter, tiling_for_whole_sorts(filter), kBatchKeys).for_each(sort_windows);
  if (width_of(filter.dtype) == 1 && prefers("rank_filter.histograms", true))
    return Batches(context, filter, tiling_for_histograms(filter, 1), kBatchKeys).for_each(slide_histograms);
  settle_for("rank_filter.ranks_in_tiles");
  Batches(context, filter, tiling_for_ranks(filter), kBatchKeys).sort_and_slide(true);
}

}  // namespace

GPUOPS_EXPORT(apply_filter, filter_by_best_method);

}  // namespace gpuops::rank
