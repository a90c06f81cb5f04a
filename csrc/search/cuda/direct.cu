// The two searches that prepare nothing, and so take one launch and no scratch.
//
// The search in place is a plain binary search of global memory. It suits rows that get few values each.
// If a row gets many and fits in shared memory, each block first copies it there.
#include "core/divisor.h"
#include "search/cuda/methods.cuh"
#include "search/cuda/shared_keys.cuh"
#include "search/cuda/value_tile.cuh"

namespace gpuops::search {
namespace {

constexpr int kInPlaceThreads = 128, kInPlaceValues = 4;  // For each thread.
constexpr int kMostThreads = 1024, kSharedValues = 8;

template <class Bits>
__global__ __launch_bounds__(kInPlaceThreads) void in_place_kernel(const __grid_constant__ Searcher<Bits> job,
                                                                   Divisor values_per_row) {
  using Tile = ValueTile<Bits, kInPlaceValues>;
  const int64_t first = grid_thread_index() / kWarpSize * Tile::kSize;
  if (first >= job.value_count()) return;
  const Tile tile(job, first, job.value_count());
  const Bits *rows[kInPlaceValues], *cursors[kInPlaceValues];
#pragma unroll
  for (int i = 0; i < kInPlaceValues; ++i)
    cursors[i] = rows[i] = job.row(values_per_row.quotient(tile.index_of(i)));
  tile.advance(cursors, job.sorted.length);
  tile.store([&](int i) { return cursors[i] - rows[i]; });
}

template <class Bits>
__global__ __launch_bounds__(kMostThreads) void shared_row_kernel(const __grid_constant__ Searcher<Bits> job,
                                                                  RowBlocks blocks) {
  using Tile = ValueTile<Bits, kSharedValues>;
  const Bits* row = job.row(blocks.row());
  const SharedKeys<Register<Bits>> keys(job.sorted.length, [&](int i) { return job.keys(row[i]); });
  blocks.for_each_tile(job, Tile::kSize, [&](int64_t first, int64_t end) {
    const Tile tile(job, first, end);
    const auto positions = keys.count_below(tile.bounds);
    tile.store([&](int i) { return positions[i]; });
  });
}

}  // namespace

void search_in_place(Context& context, const Search& search) {
  visit_width(width_of(search.sorted.dtype), [&]<class Bits>(Bits) {
    const Searcher<Bits> job(search);
    const int64_t blocks = ceil_div(job.value_count(), kInPlaceThreads * kInPlaceValues);
    launch<in_place_kernel<Bits>>(context, {blocks, kInPlaceThreads}, job,
                                  Divisor(job.values.length, job.value_count()));
  });
}

void search_in_shared_rows(Context& context, const Search& search) {
  visit_width(width_of(search.sorted.dtype), [&]<class Bits>(Bits) {
    // A block has a thread for every few keys, to load them quickly, and beyond 256 threads for nothing else.
    constexpr int kKeysPerThread = 8, kUsualThreads = 256;
    const int bytes = SharedKeys<Register<Bits>>::bytes_for(search.sorted.length);
    const int64_t wanted = max(search.sorted.length / kKeysPerThread,
                               min(ceil_div(search.values.length, kSharedValues), kUsualThreads));
    const int threads = min(round_up(wanted, kWarpSize), kMostThreads);
    const auto blocks =
        RowBlocks::of(search, current_device().resident_blocks(threads, bytes), threads * kSharedValues);
    launch<shared_row_kernel<Bits>>(context, {search.rows * blocks.per_row, threads, bytes},
                                    Searcher<Bits>(search), blocks);
  });
}

}  // namespace gpuops::search
