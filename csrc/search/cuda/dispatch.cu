// Chooses how the GPU searches sorted rows. members.cu has the choices for sets.
#include <bit>

#include "core/method.h"
#include "search/cuda/methods.cuh"
#include "search/searcher.h"

namespace gpuops::search {
namespace {

// Every block copies the row, which takes as long as a few searches for each of its threads.
bool repays_shared_rows(const Search& search) {
  const int64_t length = search.sorted.length, values = search.values.length;
  return values >= max(length / 2, 128) && search.rows * values >= 32 * length;
}

// The tree takes three more launches, a pass over the row, and a copy of its top for each block.
bool repays_tree(const Search& search) {
  const int64_t values = search.values.length;
  return values >= max(search.sorted.length / 32, 1 << 14) && search.rows * values >= 1 << 20;
}

void search_by_best_method(Context& context, const Search& search) {
  if (search.rows * search.values.length == 0) return;
  const int width = width_of(search.sorted.dtype);
  const int64_t length = search.sorted.length;
  const bool has_block_per_row = search.rows <= INT32_MAX;
  const bool fits =
      int64_t(std::bit_ceil(uint64_t(length))) * max(width, 4) <= current_device().shared_per_block;
  if (has_block_per_row && fits && prefers("searchsorted.shared_rows", repays_shared_rows(search)))
    return search_in_shared_rows(context, search);

  constexpr int kWidestLeaf = 16;
  const bool can_have_tree =
      has_block_per_row && width >= 4 && length >= kWidestLeaf && length <= kLongestTreeRow;
  if (can_have_tree && prefers("searchsorted.tree", repays_tree(search))) {
    const Context::ScratchScope scope(context);
    return search_by_tree(context, search, search_by_windows(context, search));
  }
  settle_for("searchsorted.in_place");
  search_in_place(context, search);
}

// A warp takes a part of a row's values, and as a rule only finds that the row does not end in a NaN.
constexpr int kThreads = 128, kValuesPerWarp = 8192;

template <class Bits>
__global__ __launch_bounds__(kThreads) void pass_nans_kernel(const __grid_constant__ Searcher<Bits> job,
                                                             int64_t warps_per_row) {
  const int64_t warp = grid_thread_index() / kWarpSize, row = warp / warps_per_row;
  const int64_t first = warp % warps_per_row * kValuesPerWarp;
  if (row < job.rows)
    job.pass_nans(row, first + lane_index(), kWarpSize, min(first + kValuesPerWarp, job.values.length));
}

void pass_nans(Context& context, const Search& search) {
  if (!is_float(search.sorted.dtype)) return;
  const int64_t warps_per_row = ceil_div(search.values.length, kValuesPerWarp);
  const LaunchShape shape{ceil_div(search.rows * warps_per_row * kWarpSize, kThreads), kThreads};
  visit_width(width_of(search.sorted.dtype), [&]<class Bits>(Bits) {
    launch<pass_nans_kernel<Bits>>(context, shape, Searcher<Bits>(search), warps_per_row);
  });
}

}  // namespace

GPUOPS_EXPORT(find_positions, search_by_best_method);
GPUOPS_EXPORT(pass_nans_as_torch, pass_nans);

}  // namespace gpuops::search
