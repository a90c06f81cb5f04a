// Medians of small squares on the CPU. A vector's lanes are neighbouring columns, so a patch is a stack of
// rows, and the network sees the tile transposed.
#include <vector>

#include "host/threads.h"
#include "rank/cpu_tile.h"
#include "rank/network.h"

namespace gpuops::rank {
namespace {

constexpr int kPatchRows = 4;
constexpr int kLaneBytes = 32;
constexpr int kTileBytes = 1 << 15, kTileRowBytes = 1 << 10;

// A constant count of lanes spares the compiler a second, scalar copy of the network.
template <class Key, int kSide>
GPUOPS_HD void filter_lanes(const Key* __restrict keys, int64_t pitch, Key* __restrict medians) {
  constexpr int kLanes = kLaneBytes / sizeof(Key);
  Key rows[kPatchRows][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    MedianNetwork<Key, kSide, kPatchRows, 1> network;
#pragma GCC unroll 16
    for (int y = 0; y < kSide + kPatchRows - 1; ++y) {
#pragma GCC unroll 16
      for (int x = 0; x < kSide; ++x) network.keys[x][y] = keys[y * pitch + x + lane];
    }
    network.run();
    for (int y = 0; y < kPatchRows; ++y) rows[y][lane] = network.medians[0][y];
  }
  for (int y = 0; y < kPatchRows; ++y) __builtin_memcpy(medians + y * pitch, rows[y], kLaneBytes);
}

}  // namespace

void median_by_networks(Context&, const Filter& filter) {
  visit_network(filter, [&]<class Key>(Key, auto side) {
    constexpr int kLanes = kLaneBytes / sizeof(Key), kSide = side;
    const Tiling tiling(filter, kTileBytes / sizeof(Key), kTileRowBytes / sizeof(Key), 1);
    const int pitch = tiling.row_pitch(), planes = tiling.outputs.depth;
    parallel_ranges(tiling.count, tiling.size * kSide * kSide / kLanes, [&](int64_t begin, int64_t end) {
      // The last patches reach past the tile.
      std::vector<Key> keys(tiling.size + kPatchRows * pitch + kLanes), medians(keys.size());
      for (int64_t index = begin; index < end; ++index) {
        const Tile tile = tiling.tile(index);
        read_tile(filter, tiling, tile, keys.data());
        for (int plane = 0; plane < planes; ++plane) {
          for (int y = 0; y < tiling.outputs.height; y += kPatchRows) {
            for (int x = 0; x < tiling.outputs.width; x += kLanes) {
              const int corner = plane * tiling.plane_pitch() + y * pitch + x;
              filter_lanes<Key, kSide>(keys.data() + corner, pitch, medians.data() + corner);
            }
          }
        }
        write_tile(filter, tiling, tile, medians.data());
      }
    });
  });
}

}  // namespace gpuops::rank
