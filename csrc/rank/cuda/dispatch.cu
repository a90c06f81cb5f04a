// Chooses how the GPU filters. rank/methods.h lists the methods.
#include "core/method.h"
#include "rank/batches.h"
#include "rank/cuda/methods.cuh"

namespace gpuops::rank {
namespace {

constexpr int64_t kBatchKeys = 1 << 25;    // A batch of this size fills a GPU, and takes at most about 1 GiB.
constexpr int64_t kWalksWanted = 1 << 17;  // This many threads fill a GPU.

void filter_by_best_method(Context& context, const Filter& filter) {
  if (is_small_square_median(filter.dtype, filter.window, filter.wanted) &&
      prefers("rank_filter.networks", true)) {
    if (fits_in_registers(filter) && prefers("rank_filter.patches.in_registers", true))
      return median_of_nine_in_registers(context, filter);
    settle_for("rank_filter.patches.staged");
    return median_by_networks(context, filter);
  }
  if (most_area(filter.window) <= kLargestSortedWindow && prefers("rank_filter.whole_sorts", true))
    return Batches(context, filter, tiling_for_whole_sorts(filter), kBatchKeys).for_each(sort_windows);
  if (width_of(filter.dtype) == 1 && prefers("rank_filter.histograms", true))
    return Batches(context, filter, tiling_for_histograms(filter, kWalksWanted), kBatchKeys)
        .for_each(slide_histograms);

  settle_for("rank_filter.ranks_in_tiles");
  const Tiling tiling = tiling_for_ranks(filter);
  Batches batches(context, filter, tiling, kBatchKeys);
  if (do_tables_fit_on_chip(batches.window(), tiling) && prefers("rank_filter.tables.on_chip", true))
    return batches.sort_and_slide(false);
  settle_for("rank_filter.tables.in_memory");
  batches.sort_and_slide(true);
}

}  // namespace

GPUOPS_EXPORT(apply_filter, filter_by_best_method);

}  // namespace gpuops::rank
