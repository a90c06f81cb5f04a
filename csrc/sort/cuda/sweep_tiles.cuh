// How sweeps cut rows into tiles: even rows by division, and ragged ones by a table made on the device.
#pragma once

#include "device/grid/digit_counts.cuh"
#include "sort/cuda/methods.cuh"

namespace gpuops::sort {

struct RowTile {
  int64_t start, first_index;  // A ragged row's indices are positions in the whole input.
  uint32_t row, earlier;       // A row's tiles have consecutive numbers.
  int size;                    // 0 past the last tile.
};

struct SweepTiles {
  EvenRows rows;
  uint32_t per_row, capacity;  // Ragged rows may have fewer tiles than the capacity.
  RowTile* table = nullptr;    // It is cleared, and has `capacity + 1` entries.

  SweepTiles(const EvenRows& rows, const SegmentList* list, int tile_size)
      : rows(rows),
        per_row(ceil_div(rows.length, tile_size)),
        capacity(list ? per_row + list->capacity : per_row * rows.count) {}

  __device__ RowTile at(uint32_t number, int tile_size) const {
    if (table) return table[min(number, capacity)];
    if (number >= capacity) return {};
    const uint32_t row = number / per_row, earlier = number - row * per_row;
    const int64_t in_row = int64_t(earlier) * tile_size;
    return {rows.start(row) + in_row, in_row, row, earlier, int(min(rows.length - in_row, tile_size))};
  }
};

// A warp lists the tiles of each segment.
static __global__ void cut_segments_kernel(SegmentList list, int tile_size, RowTile* table, uint32_t* tiles,
                                           DeviceChoice* choice) {
  if (grid_thread_index() == 0 && list.size() == 0) choice->allow(kNoSort);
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

// This does what count_digits does, for the tiles of a table.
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

// Fills the table of tiles, and counts the digits of each listed segment.
template <class Key>
void count_digits_of_segments(Context& context, const Key* keys, const SegmentList& list,
                              const SweepTiles& tiles, int tile_size, uint32_t* cleared, BitField<Key> field,
                              const DigitCounts& digits, DeviceChoice* choice) {
  launch<cut_segments_kernel>(context, grid_stride_shape(list.capacity * kWarpSize), list, tile_size,
                              tiles.table, cleared, choice);
  const int bytes = LaneCounters<>::bytes_for(sizeof(Key) * kRadix, kTileCountCopies);
  const int64_t blocks = current_device().resident_blocks(kTileCountThreads, bytes);
  launch<count_tiles_kernel<Key>>(context, {blocks, kTileCountThreads, bytes}, keys, tiles, tile_size, field,
                                  digits);
}

}  // namespace gpuops::sort
