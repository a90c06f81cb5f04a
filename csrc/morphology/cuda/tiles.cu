// A 2-D box in tiles, with one pass over memory.
//
// A block stages a tile with its halo in shared memory, filters it down, filters that across, and writes it
// out in whole vectors. Both filters are `window_maxima` on vectors of keys. Going down, a vector holds
// neighbouring columns. Each thread then transposes its results, so that going across a vector holds a *set*
// of neighbouring rows, and a window never has to shift keys between lanes.
//
// Results wait in registers until the whole block has read its inputs. So the elements, the sets and the
// results take turns in the same shared memory, and more blocks fit on a multiprocessor.
#include "device/block/halo_tile.cuh"
#include "device/launch.cuh"
#include "morphology/cuda/key_vector.cuh"
#include "morphology/cuda/methods.cuh"

namespace gpuops::morphology {
namespace {

constexpr int kThreads = 256, kTileColumns = 256;  // The columns include the halo.

// Four blocks overlap one block's loads with the others' work, and leave each thread 64 registers.
constexpr int kBlocks = 4;

// Past these limits, a pass of its own costs less than the halo.
constexpr int kMostHalo = 64;  // This on each side leaves half of a tile for outputs.
constexpr int kTallestBox = 81, kTallestBoxOfBytes = 255;
constexpr int kMostSharedBytes = 112 << 10;  // A larger tile would be alone on a multiprocessor.

// The odd pitch puts the sets in different banks.
constexpr int kSets = 8, kSetPitch = kTileColumns + 1;
static_assert(kSets * kTileColumns == kThreads * kRun);

template <class T>
constexpr int kTileRows = kSets * KeyVector<T>::kLanes;

template <class T>
using Staged = VectorTile<T, kThreads, kTileColumns, KeyVector<T>::kLanes>;

struct BoxTiles {
  int image_height, image_width;
  Reach down, across;
  int halo, width;         // The halo on the left, and the outputs of a row. Both are whole vectors.
  uint32_t columns, rows;  // A plane has this many tiles.
};

template <class T>
BoxTiles tiles_of(const BoxPass& pass) {
  constexpr int kVector = FullVec<T>::kSize, kStep = max(kVector, kRun);
  const int halo = round_up(pass.across.before, kVector);
  const int width = (kTileColumns - halo - pass.across.after) / kStep * kStep;
  return {int(pass.height),
          int(pass.width),
          pass.down,
          pass.across,
          halo,
          width,
          uint32_t(ceil_div(pass.width, width)),
          uint32_t(ceil_div(pass.height, kTileRows<T>))};
}

// A thread takes a band of kRun rows. Their part p, of kLanes rows, becomes set `band + p * kLanes`.
template <class T>
__device__ __forceinline__ void filter_down(int size, int end, Order<T> order, T* tile) {
  using Keys = KeyVector<T>;
  const int band = threadIdx.x % Keys::kLanes, column = threadIdx.x - band;
  const T* corner = tile + Staged<T>::row_start(band * kRun) + column;
  Keys maxima[kRun];
  if (column < end)
    window_maxima(maxima, size,
                  [&](int row) { return Keys::load(corner + Staged<T>::row_start(row), order); });
  __syncthreads();
  if (column >= end) return;
  Keys* sets = reinterpret_cast<Keys*>(tile) + band * kSetPitch + column;
#pragma unroll
  for (int row = 0; row < kRun; row += Keys::kLanes) {
#pragma unroll
    for (int lane = 0; lane < Keys::kLanes; ++lane)
      sets[row * kSetPitch + lane] = Keys::across(maxima + row, lane);
  }
}

// A thread takes kRun columns of a set. The first output's window starts at column `first`.
template <class T>
__device__ __forceinline__ void filter_across(int size, int first, int width, Order<T> order, T* tile) {
  using Keys = KeyVector<T>;
  const int set = threadIdx.x % kSets, column = threadIdx.x / kSets * kRun;
  const Keys* start = reinterpret_cast<const Keys*>(tile) + set * kSetPitch + first + column;
  Keys maxima[kRun];
  if (column < width) window_maxima(maxima, size, [&](int i) { return start[i]; });
  __syncthreads();
  if (column >= width) return;
  const int band = set % Keys::kLanes;
  T* corner = tile + Staged<T>::row_start(band * kRun + set - band) + column;
#pragma unroll
  for (int row = 0; row < Keys::kLanes; ++row) {
#pragma unroll
    for (int i = 0; i < kRun; i += Keys::kLanes)
      Keys::across(maxima + i, row).store(corner + row * kTileColumns + i, order);
  }
}

template <class T>
__global__ __launch_bounds__(kThreads, kBlocks) void box_kernel(const T* input, BoxTiles tiles,
                                                                Order<T> order, T* output) {
  T* tile = dynamic_shared<T>();
  const uint32_t tile_row = blockIdx.x / tiles.columns;
  const int left = blockIdx.x % tiles.columns * tiles.width, top = tile_row % tiles.rows * kTileRows<T>;
  const int64_t start = int64_t(tile_row / tiles.rows) * tiles.image_height * tiles.image_width;
  const int width = min(tiles.image_width - left, tiles.width),
            height = min(tiles.image_height - top, kTileRows<T>);
  const Reach down = tiles.down, across = tiles.across;

  // A box that reaches past a border holds the element at that border, so repeating it changes nothing.
  Staged<T>::load({input + start, tiles.image_height, tiles.image_width, 1}, {Padding::kReplicate},
                  top - down.before, height + down.size() - 1, left - tiles.halo, left - across.before,
                  left + width + across.after, tile);
  __syncthreads();
  filter_down(down.size(), tiles.halo + width + across.after, order, tile);
  __syncthreads();
  filter_across(across.size(), tiles.halo - across.before, width, order, tile);
  __syncthreads();
  Staged<T>::store(tile, height, width, output + start + int64_t(top) * tiles.image_width + left,
                   tiles.image_width);
}

int shared_bytes_for(DType dtype, Reach down) {
  return visit_width(width_of(dtype), [&]<class T>(T) {
    return max<int>(Staged<T>::row_start(kTileRows<T> + down.size() - 1) * sizeof(T),
                    kSets * kSetPitch * kVectorBytes);
  });
}

}  // namespace

bool fits_down_a_tile(DType dtype, Reach reach) {
  return reach.size() <= (width_of(dtype) == 1 ? kTallestBoxOfBytes : kTallestBox) &&
         shared_bytes_for(dtype, reach) <= min(kMostSharedBytes, current_device().shared_per_block);
}

bool fits_across_a_tile(Reach reach) { return max(reach.before, reach.after) <= kMostHalo; }

void filter_in_tiles(Context& context, const Filter& filter, const BoxPass& pass) {
  visit_width(width_of(filter.dtype), [&]<class T>(T) {
    const BoxTiles tiles = tiles_of<T>(pass);
    launch<box_kernel<T>>(
        context,
        {pass.planes * tiles.rows * tiles.columns, kThreads, shared_bytes_for(filter.dtype, pass.down)},
        static_cast<const T*>(filter.input), tiles, Order<T>(filter), static_cast<T*>(filter.output));
  });
}

}  // namespace gpuops::morphology
