// The GPU's methods of searching sorted rows. dispatch.cu chooses among them.
#pragma once

#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "search/api.h"

namespace gpuops::search {

// direct.cu
void search_in_place(Context&, const Search&);
void search_in_shared_rows(Context&, const Search&);

// These two are for dtypes of 4 or 8 bytes, and are launched as a pair. The first does the work if a sample
// of the values looks sorted. It returns a flag on the GPU that says so, and the second then does nothing.
const int* search_by_windows(Context&, const Search&);
void search_by_tree(Context&, const Search&, const int* is_done);

// The tree numbers its leaves in 32 bits.
constexpr int64_t kLongestTreeRow = int64_t(1) << 33;

// Calls `f` with the Bits of a dtype of 4 or 8 bytes.
template <class F>
void visit_wide(DType dtype, F&& f) {
  width_of(dtype) == 4 ? f(uint32_t{}) : f(uint64_t{});
}

// How a grid shares out the values: each row has `per_row` blocks, whose warps take tiles of it in turn.
struct RowBlocks {
  int per_row;

  // A block should have at least `least_values`, to repay what it first loads into shared memory.
  static RowBlocks of(const Search& search, int64_t resident_blocks, int64_t least_values) {
    return {int(clamp(search.values.length / least_values, 1, ceil_div(resident_blocks, search.rows)))};
  }

  __device__ int64_t row() const { return blockIdx.x / per_row; }

  // Calls `visit(first, end)` for each tile of this warp. `end` is that of the row, among the values of all.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(const Search& search, int tile_size, Visit visit) const {
    const int64_t start = row() * search.values.length, end = start + search.values.length;
    const int warp = blockIdx.x % per_row * warp_count() + uniform_warp_index();
    const int step = per_row * warp_count() * tile_size;
    for (int64_t first = start + warp * tile_size; first < end; first += step) visit(first, end);
  }
};

}  // namespace gpuops::search
