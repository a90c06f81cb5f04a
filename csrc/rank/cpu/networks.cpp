// Medians of small squares on the CPU. A vector's lanes are neighbouring columns, so a patch is a stack of
// rows, and the network sees the tile transposed.
#include <vector>

#include "host/halo_tile.h"
#include "host/threads.h"
#include "rank/methods.h"
#include "rank/network.h"

namespace gpuops::rank {
namespace {

constexpr int kPatchRows = 4;
template <class Key>
constexpr int kLanes = 32 / sizeof(Key);
constexpr int kTileBytes = 1 << 15, kTileRowBytes = 1 << 10;  // A tile stays in the first-level cache.

// A constant count of lanes spares the compiler a second, scalar copy of the network.
template <class Key, int kSide>
GPUOPS_HD void filter_lanes(ReversibleOrder<Key> order, const Key* __restrict keys, int64_t pitch,
                            Key* __restrict medians, int64_t medians_pitch) {
#pragma GCC ivdep  // The rows of medians do not overlap.
  for (int lane = 0; lane < kLanes<Key>; ++lane) {
    MedianNetwork<Key, kSide, kPatchRows, 1> network;
#pragma GCC unroll 16
    for (int y = 0; y < kSide + kPatchRows - 1; ++y) {
#pragma GCC unroll 16
      for (int x = 0; x < kSide; ++x) network.keys[x][y] = keys[y * pitch + x + lane];
    }
    network.run();
#pragma GCC unroll 16
    for (int y = 0; y < kPatchRows; ++y)
      medians[y * medians_pitch + lane] = order.bits_of(network.medians[0][y]);
  }
}

// Patches go straight to the output, but for those that reach past the tile or the image.
template <class Key, int kSide>
void filter_plane(ReversibleOrder<Key> order, const Key* keys, int64_t pitch, Key* output,
                  int64_t output_pitch, int height, int width) {
  for (int y = 0; y < height; y += kPatchRows) {
    for (int x = 0; x < width; x += kLanes<Key>) {
      Key spare[kPatchRows * kLanes<Key>], *corner = output + y * output_pitch + x;
      const bool is_whole = y + kPatchRows <= height && x + kLanes<Key> <= width;
      filter_lanes<Key, kSide>(order, keys + y * pitch + x, pitch, is_whole ? corner : spare,
                               is_whole ? output_pitch : kLanes<Key>);
      if (is_whole) continue;
      for (int row = 0; row < min(height - y, kPatchRows); ++row)
        std::copy_n(spare + row * kLanes<Key>, min(width - x, kLanes<Key>), corner + row * output_pitch);
    }
  }
}

}  // namespace

void median_by_networks(Context&, const Filter& filter) {
  visit_network(filter, [&]<class Key>(Key, auto side) {
    constexpr int kSide = side;
    const Tiling tiling(filter, kTileBytes / sizeof(Key), kTileRowBytes / sizeof(Key), 1);
    const Extent image = tiling.image, outputs = tiling.outputs;
    const int pitch = tiling.row_pitch();
    parallel_ranges(tiling.count, tiling.size * kSide * kSide / kLanes<Key>, [&](int64_t begin, int64_t end) {
      const ReversibleOrder<Key> key_order(filter.dtype);
      // The last patches reach past the tile.
      std::vector<Key> keys(tiling.size + kPatchRows * pitch + kLanes<Key>);
      for (int64_t index = begin; index < end; ++index) {
        const HaloTile tile = tiling.tile(index);
        const auto [front, top, left] = tile.origin;
        load_halo_tile(tiling, tile, static_cast<const Key*>(filter.input), filter.border, key_order,
                       key_order(0), keys.data());
        for (int plane = 0; plane < min(outputs.depth, image.depth - front); ++plane) {
          Key* output = static_cast<Key*>(filter.output) + tiling.index_of(tile, {front + plane, top, left});
          filter_plane<Key, kSide>(key_order, keys.data() + plane * tiling.plane_pitch(), pitch, output,
                                   image.width, min(outputs.height, image.height - top),
                                   min(outputs.width, image.width - left));
        }
      }
    });
  });
}

}  // namespace gpuops::rank
