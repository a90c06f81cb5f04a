// Moves a tile between the image and its keys, on the CPU.
#pragma once

#include <algorithm>

#include "rank/tiling.h"

namespace gpuops::rank {

template <class Key>
void read_tile(const Filter& filter, const Tiling& tiling, const Tile& tile, Key* target) {
  const Keys<Key> keys(filter.dtype);
  const int64_t width = tiling.image.width, left = tiling.position(tile, 0).x;
  const int pitch = tiling.row_pitch(), elements = tiling.padded.size();
  const int begin = clamp<int64_t>(-left, 0, pitch), end = clamp<int64_t>(width - left, begin, pitch);
  for (int start = 0; start < elements; start += pitch) {
    const Position at = tiling.position(tile, start),
                   first = tiling.brought_inside({at.z, at.y, 0}, filter.border);
    const Key* __restrict source = static_cast<const Key*>(filter.input) + tiling.index_of(tile, first);
    Key* __restrict row = target + start;
    for (int x = 0; x < begin; ++x) row[x] = keys.of(source[filter.border(left + x, width)]);
    for (int x = begin; x < end; ++x) row[x] = keys.of(source[left + x]);
    for (int x = end; x < pitch; ++x) row[x] = keys.of(source[filter.border(left + x, width)]);
  }
  std::fill(target + elements, target + tiling.size, 0);
}

// Each result lies where its window has its first element. Walks must have one step.
template <class Key>
void write_tile(const Filter& filter, const Tiling& tiling, const Tile& tile, const Key* results) {
  const Keys<Key> keys(filter.dtype);
  const int width = min(tiling.outputs.width, tiling.image.width - tile.origin.x);
  for (int index = 0; index < tiling.walks; index += tiling.outputs.width) {
    const Walk first = tiling.walk(tile, index);
    if (first.steps <= 0) continue;
    const Key* __restrict source = results + first.corner;
    Key* __restrict row = static_cast<Key*>(filter.output) + first.output;
    for (int x = 0; x < width; ++x) row[x] = keys.bits_of(source[x]);
  }
}

}  // namespace gpuops::rank
