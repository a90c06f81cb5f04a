// A footprint of any shape, as vertical runs. Each run is a window along a column, so a result costs a few
// reads for each run, and not one for each element.
//
// A block keeps the results of a tile in registers, and goes through the footprint in *pieces* of up to
// 32 x 32 elements of one slice. For each piece it stages the elements that the piece covers. A column of a
// piece is a mask of 32 bits, whose runs take a few instructions to find. So there is no plan to prepare, and
// neither a large footprint nor a 3-D one needs more shared memory.
#include "device/block/halo_tile.cuh"
#include "device/warp/lanes.cuh"
#include "device/window.cuh"
#include "morphology/cuda/key_vector.cuh"
#include "morphology/cuda/methods.cuh"

namespace gpuops::morphology {
namespace {

constexpr int kThreads = 256, kTileColumns = 128;  // The columns include the halo.
constexpr int kPiece = kWarpSize;

// A thread has a column of kBands * kRun results.
constexpr int kBands = 2, kThreadRows = kBands * kRun, kTileRows = kThreads / kTileColumns * kThreadRows;

template <class T>
using Staged = VectorTile<T, kThreads, kTileColumns, 0>;

template <class T>
using Bands = Vec<Register<T>, kBands>;

struct FootprintTiles {
  int width;               // The outputs of a tile's row.
  uint32_t columns, rows;  // A slice has this many tiles.
};

// A piece's position in the footprint, which is already mirrored if it is to be.
struct Piece {
  int z, y, x, height, width;
};

// Bit y of `masks[x]` says whether the piece holds that element.
__device__ __forceinline__ void read_masks(const Filter& filter, Piece piece, uint32_t* masks) {
  const int height = filter.window.extent.height, width = filter.window.extent.width;
  const int last = int(filter.window.extent.depth) * height * width - 1;
  for (int x = warp_index(); x < piece.width; x += kThreads / kWarpSize) {
    const int index = (piece.z * height + piece.y + lane_index()) * width + piece.x + x;
    const bool is_inside =
        lane_index() < piece.height && filter.window.footprint[filter.is_mirrored ? last - index : index];
    const uint32_t mask = __ballot_sync(kAllLanes, is_inside);
    if (lane_index() == 0) masks[x] = mask;
  }
}

template <class T>
__device__ __forceinline__ void convert_to_keys(T* tile, int rows, FootprintOrder<T> order) {
  auto* vectors = reinterpret_cast<KeyVector<T>*>(tile);
  for (int i = threadIdx.x; i < rows * kTileColumns / FullVec<T>::kSize; i += kThreads) {
    KeyVector<T> vector = vectors[i];
    if constexpr (sizeof(T) == 1) {
#pragma unroll
      for (uint32_t& bytes : vector.words.elements) bytes = convert_bytes(bytes, order);
    } else {
      vector = vector.converted(order);
    }
    vectors[i] = vector;
  }
}

// `corner` is the key under the piece's first element, for this thread's first result.
template <class T>
__device__ __forceinline__ void include_piece(const uint32_t* masks, int width, const T* corner,
                                              Bands<T> (&results)[kRun]) {
#pragma unroll 1
  for (int x = 0; x < width; ++x) {
    for (uint32_t mask = masks[x]; mask != 0;) {
      // Adding the lowest bit carries through the first run, and clears it.
      const uint32_t rest = mask & (mask + (mask & -mask));
      const T* top = corner + Staged<T>::row_start(__ffs(mask) - 1) + x;
      Bands<T> maxima[kRun];
      window_maxima(maxima, __popc(mask ^ rest), [&](int row) {
        Bands<T> keys;
#pragma unroll
        for (int band = 0; band < kBands; ++band) keys[band] = top[Staged<T>::row_start(band * kRun + row)];
        return keys;
      });
#pragma unroll
      for (int i = 0; i < kRun; ++i) results[i] = greater(results[i], maxima[i]);
      mask = rest;
    }
  }
}

template <class T>
__global__ __launch_bounds__(kThreads, sizeof(T) < 8 ? 3 : 2) void footprint_kernel(
    const __grid_constant__ Filter filter, FootprintTiles tiles, FootprintOrder<T> order) {
  __shared__ uint32_t masks[kPiece];
  T* tile = dynamic_shared<T>();
  const Extent window = filter.window.extent;
  const int depth = filter.extent.depth, height = filter.extent.height, width = filter.extent.width;
  const uint32_t tile_row = blockIdx.x / tiles.columns, slice = tile_row / tiles.rows;
  const int left = blockIdx.x % tiles.columns * tiles.width, top = tile_row % tiles.rows * kTileRows;
  const int tile_width = min(width - left, tiles.width), tile_height = min(height - top, kTileRows);
  const int column = threadIdx.x % kTileColumns, row = threadIdx.x / kTileColumns * kThreadRows;
  const bool has_results = column < tile_width && row < tile_height;

  Bands<T> results[kRun] = {};
  const auto visit = [&](Piece piece) {
    const int dz = piece.z - filter.before_centre(window.depth);
    const int first_row = top + piece.y - filter.before_centre(window.height),
              rows = tile_height + piece.height - 1;
    const int begin = left + piece.x - filter.before_centre(window.width),
              end = begin + tile_width + piece.width - 1;
    if (slice % depth + dz >= uint32_t(depth) || first_row >= height || first_row + rows <= 0 ||
        begin >= width || end <= 0)
      return;
    const int origin = begin & -FullVec<T>::kSize;
    const InterleavedImage<T> image{
        static_cast<const T*>(filter.input) + (int64_t(slice) + dz) * height * width, height, width, 1};
    __syncthreads();
    read_masks(filter, piece, masks);
    Staged<T>::load(image, {Padding::kConstant}, first_row, rows, origin, begin, end, tile);
    __syncthreads();
    convert_to_keys(tile, rows, order);
    Staged<T>::fill_outside(image, 0, first_row, rows, origin, begin, end, tile);
    __syncthreads();
    if (has_results)
      include_piece(masks, piece.width, tile + Staged<T>::row_start(row) + begin - origin + column, results);
  };
  for (int z = 0; z < int(window.depth); ++z) {
    for (int y = 0; y < int(window.height); y += kPiece) {
      for (int x = 0; x < int(window.width); x += kPiece)
        visit({z, y, x, min(int(window.height) - y, kPiece), min(int(window.width) - x, kPiece)});
    }
  }

  if (!has_results) return;
  T* target = static_cast<T*>(filter.output) + (int64_t(slice) * height + top + row) * width + left + column;
#pragma unroll
  for (int i = 0; i < kThreadRows; ++i, target += width) {
    if (row + i < tile_height) *target = order.bits_of(results[i % kRun][i / kRun]);
  }
}

}  // namespace

void filter_by_footprint(Context& context, const Filter& given) {
  Filter filter = given;
  filter.window = on_device(context, given.window);
  const Extent image = filter.extent, window = filter.window.extent;
  visit_width(width_of(filter.dtype), [&]<class T>(T) {
    // A staged row starts at a whole vector, which may lie before the first element that is needed.
    const int halo = min(window.width, kPiece) - 1 + FullVec<T>::kSize - 1,
              width = (kTileColumns - halo) / kRun * kRun;
    const FootprintTiles tiles{width, uint32_t(ceil_div(image.width, width)),
                               uint32_t(ceil_div(image.height, kTileRows))};
    const int shared_bytes = Staged<T>::row_start(kTileRows + min(window.height, kPiece) - 1) * sizeof(T);
    launch<footprint_kernel<T>>(
        context, {filter.volumes * image.depth * tiles.rows * tiles.columns, kThreads, shared_bytes}, filter,
        tiles, FootprintOrder<T>(filter));
  });
}

}  // namespace gpuops::morphology
