// What the probes of tiles with halos share.
#pragma once

#include "core/halo_tiling.h"
#include "probes.h"

namespace probes {

// The numbers are the volumes, the extents of an image, the window and a tile, and the Padding.
inline HaloTiling tiling_of(const Arguments& a) {
  const auto extent_at = [&](int i) { return Extent{a.numbers[i], a.numbers[i + 1], a.numbers[i + 2]}; };
  return {a.numbers[0], extent_at(1), extent_at(4), extent_at(7)};
}

inline BorderRule border_of(const Arguments& a) { return {Padding(a.numbers.back())}; }

}  // namespace probes
