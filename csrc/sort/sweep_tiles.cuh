// How sweeps cut rows into tiles: even rows by division, and ragged ones by a table made on the device.
#pragma once

#include "device/digit_counts.cuh"
#include "sort/strategies.cuh"

namespace gpuops::sort {

struct RowTile {
  int64_t start, first_index;  // A ragged row's indices are positions in the whole input.
  uint32_t row, earlier;       // A row's tiles have consecutive numbers.
  int size;                    // 0 past the last tile.
};

struct SweepTiles {
  EvenRows rows;
  uint32_t per_row, most;
  RowTile* table = nullptr;  // Cleared, and with one more entry than there can be tiles.

  SweepTiles(const EvenRows& rows, const SegmentList* list, int tile_size)
      : rows(rows),
        per_row(ceil_div(rows.length, tile_size)),
        most(list ? per_row + list->most : per_row * rows.count) {}

  __device__ RowTile at(uint32_t number, int tile_size) const {
    if (table) return table[min(number, most)];
    if (number >= most) return {};
    const uint32_t row = number / per_row, earlier = number - row * per_row;
    const int64_t in_row = int64_t(earlier) * tile_size;
    return {rows.start(row) + in_row, in_row, row, earlier, int(min(rows.length - in_row, tile_size))};
  }
};

// A warp for each segment.
static __global__ void cut_segments_kernel(SegmentList list, int tile_size, RowTile* table, uint32_t* tiles,
                                           Verdict* verdict) {
  if (grid_thread_index() == 0 && list.size() == 0) verdict->open(kNotAtAll);
  for (int64_t row = grid_thread_index() / kWarpSize; row < list.size();
       row += grid_thread_count() / kWarpSize) {
    const auto [start, length] = list.entries[row];
    const uint32_t count = ceil_div(length, tile_size);
    const uint32_t first = shuffle(lane_index() == 0 ? atomicAdd(tiles, count) : 0, 0);
    for (uint32_t i = lane_index(); i < count; i += kWarpSize) {
      const int64_t in_row = int64_t(i) * tile_size;
      table[first + i] = {start + in_row, start + in_row, uint32_t(row), i,
                          int(min(length - in_row, tile_size))};
    }
  }
}

constexpr int kTileCountThreads = 512, kTileCountCopies = 4;

// count_digits for the tiles of a table.
template <class Key>
__global__ __launch_bounds__(kTileCountThreads) void count_tiles_kernel(const Key* keys, SweepTiles tiles,
                                                                        int tile_size, BitField<Key> field,
                                                                        DigitCounts digits) {
  const LaneCounters<> counters(dynamic_shared<char>(), sizeof(Key) * kRadix, kTileCountCopies);
  for (uint32_t number = blockIdx.x;; number += gridDim.x) {
    const RowTile tile = tiles.at(number, tile_size);
    if (tile.size == 0) return;
    const Key* mine = keys + tile.start;
    counters.clear();
    __syncthreads();
#pragma unroll 8
    for (int i = threadIdx.x; i < tile.size; i += kTileCountThreads)
      count_digits_of<Key>(field(mine[i]), counters);
    publish_digit_counts(counters, tile.row, field(mine[-int64_t(tile.earlier) * tile_size]), digits);
  }
}

}  // namespace gpuops::sort
