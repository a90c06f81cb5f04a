// The probe of host/halo_tile.h.
#include "halo_tiles.h"
#include "host/halo_tile.h"

namespace probes {
namespace {

PROBE(halo_tiles) {
  const HaloTiling tiling = tiling_of(a);
  for (int64_t index = 0; index < tiling.count; ++index) {
    load_halo_tile(
        tiling, tiling.tile(index), a.as<int32_t>(0), border_of(a), [](int32_t x) { return -x; }, 0,
        a.as<int64_t>(1) + index * tiling.padded.size());
  }
}

}  // namespace
}  // namespace probes
