// The probes of device/block/halo_tile.cuh.
#include "device/block/halo_tile.cuh"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "halo_tiles.h"

namespace probes {
namespace {

constexpr int kThreads = 128, kColumns = 64, kMostRows = 48;

__global__ void halo_tiles_kernel(const __grid_constant__ HaloTiling tiling, const int32_t* volumes,
                                  BorderRule border, int64_t* tiles) {
  const HaloTile tile = tiling.tile(blockIdx.x);
  const int size = tiling.padded.size();
  load_halo_tile<3>(tiling, tile, threadIdx.x, blockDim.x, size,
                    extended_volume(tiling, tile, volumes, border),
                    [&](int element, int32_t x) { tiles[blockIdx.x * size + element] = -x; });
}

PROBE(halo_tiles) {
  const HaloTiling tiling = tiling_of(a);
  launch<halo_tiles_kernel>(context, {tiling.count, kWarpSize}, tiling, a.as<int32_t>(0), border_of(a),
                            a.as<int64_t>(1));
}

// Loads all the columns of a tile, and stores them again.
__global__ void vector_tile_kernel(InterleavedImage<int32_t> image, BorderRule border, int top, int rows,
                                   int origin, int32_t* copy) {
  using Staged = VectorTile<int32_t, kThreads, kColumns>;
  alignas(kVectorBytes) __shared__ int32_t tile[Staged::row_start(kMostRows)];
  Staged::load(image, border, top, rows, origin, origin, origin + kColumns, tile);
  if (border.is_constant())
    Staged::fill_outside(image, 0, top, rows, origin, origin, origin + kColumns, tile);
  __syncthreads();
  Staged::store(tile, rows, kColumns, copy, kColumns);
}

PROBE(vector_tile) {
  const std::vector<int> n(a.numbers.begin(), a.numbers.end());
  launch<vector_tile_kernel>(context, {1, kThreads},
                             InterleavedImage<int32_t>{a.as<int32_t>(0), n[0], n[1], n[2]}, border_of(a),
                             n[3], n[4], n[5], a.as<int32_t>(1));
}

}  // namespace
}  // namespace probes
