// Loads a tile with its halo on the CPU. core/halo_tiling.h describes such tiles.
#pragma once

#include <algorithm>

#include "core/halo_tiling.h"

namespace gpuops {

// Writes `convert(element)` for every element of the padded tile, or `constant` where the border is one. The
// volumes are contiguous. The border rule is applied once for each row and at the row's two ends, so the loop
// over its middle vectorises.
template <class T, class Convert, class Converted>
void load_halo_tile(const HaloTiling& tiling, const HaloTile& tile, const T* volumes, BorderRule border,
                    Convert convert, std::type_identity_t<Converted> constant, Converted* target) {
  const Position corner = tiling.position(tile, 0);
  const int64_t width = tiling.image.width, left = corner.x;
  const int pitch = tiling.row_pitch(), elements = tiling.padded.size(), rows = tiling.padded.height;
  const int begin = clamp<int64_t>(-left, 0, pitch), end = clamp<int64_t>(width - left, begin, pitch);
  for (int start = 0, y = 0, z = 0; start < elements; start += pitch) {
    const Position at{corner.z + z, corner.y + y, 0};
    if (++y == rows) y = 0, ++z;
    const T* __restrict source = volumes + tiling.index_of(tile, tiling.brought_inside(at, border));
    Converted* __restrict row = target + start;
    if (border.is_constant() && !tiling.is_inside(at)) {
      std::fill_n(row, pitch, constant);
      continue;
    }
    const auto outside = [&](int x) -> Converted {
      return border.is_constant() ? constant : convert(source[border(left + x, width)]);
    };
    for (int x = 0; x < begin; ++x) row[x] = outside(x);
    for (int x = begin; x < end; ++x) row[x] = convert(source[left + x]);
    for (int x = end; x < pitch; ++x) row[x] = outside(x);
  }
}

}  // namespace gpuops
