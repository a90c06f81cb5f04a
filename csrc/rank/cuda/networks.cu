// Medians of small squares. A block stages a tile's keys in shared memory, and each thread takes patches of
// 4 x 2 windows through a network in its registers.
//
// A pair of keys comes from the same position in two tiles. The block therefore loads two tiles at once, and
// packs them on their way to shared memory, which the loaders of device/block/halo_tile.cuh cannot do.
#include "device/batched.cuh"
#include "device/launch.cuh"
#include "rank/cuda/packing.cuh"

namespace gpuops::rank {
namespace {

constexpr int kThreads = 128;
constexpr int kMostTileWidth = 128, kMostTileArea = 4096, kMostTileHeight = 256;
constexpr int kBatch = 5;                     // A thread has this many quads of each tile in flight.
static_assert(kLargestNetwork / 2 <= kQuad);  // A tile's halo is one quad.

// Tiles follow the shape of small images, and divide larger ones evenly.
struct Tiles {
  int64_t image_height, image_width, count;
  int quads, height;
  bool are_aligned;
  Divisor across, down;
  uint32_t quads_reciprocal, pitch_reciprocal;  // These have 16 fraction bits, and are rounded up.

  explicit Tiles(const Filter& filter)
      : image_height(filter.extent.height), image_width(filter.extent.width) {
    const int64_t columns = ceil_div(image_width, kMostTileWidth);
    quads = ceil_div(image_width, columns * kQuad);
    const int tallest = min(kMostTileArea / (quads * kQuad), kMostTileHeight) / kPatchHeight * kPatchHeight;
    const int64_t rows = ceil_div(image_height, tallest);
    height = round_up(ceil_div(image_height, rows), kPatchHeight);
    count = filter.volumes * filter.extent.depth * rows * columns;
    are_aligned = image_width % kQuad == 0 && is_aligned(filter.input, kQuad * width_of(filter.dtype));
    across = Divisor(columns, count), down = Divisor(rows, count);
    quads_reciprocal = ceil_div(1 << 16, quads), pitch_reciprocal = ceil_div(1 << 16, pitch());
  }

  GPUOPS_HD int pitch() const { return quads + 2; }
};

// Positions count from the tile's corner.
template <class Key>
class Tile {
 public:
  using Quad = Vec<Key, kQuad>;

  // The rows and columns of the image that stand for the staged ones, under the border rule.
  struct Sources {
    Vec<int16_t, kQuad> columns[kMostTileWidth / kQuad + 2];
    int16_t rows[kMostTileHeight + 2 * kQuad];
  };

  __device__ Tile(const Filter& filter, const Tiles& tiles, int64_t index) : pitch_(tiles.image_width) {
    const int64_t band = tiles.across.quotient(index), plane = tiles.down.quotient(band);
    const int width = tiles.quads * kQuad;
    const int64_t left = (index - band * tiles.across.value()) * width;
    const int64_t top = (band - plane * tiles.down.value()) * tiles.height;
    const int64_t corner = (plane * tiles.image_height + top) * pitch_ + left;
    input_ = static_cast<const Key*>(filter.input) + corner;
    output_ = static_cast<Key*>(filter.output) + corner;
    above_ = min(top, kQuad), below_ = min(tiles.image_height - top, tiles.height + kQuad);
    before_ = min(left, kQuad), after_ = min(pitch_ - left, width + kQuad);
    is_plain_ = tiles.are_aligned && above_ + below_ + before_ + after_ == width + tiles.height + 4 * kQuad;
  }

  // A plain tile is aligned, and lies inside the image with all its halo.
  __device__ bool is_plain() const { return is_plain_; }

  __device__ Quad load(int quad, int y) const {
    return bit_cast<Quad>(reinterpret_cast<const Unit<sizeof(Quad)>*>(input_ + y * pitch_)[quad]);
  }

  __device__ Quad load(int quad, int y, const Sources& sources) const {
    const Key* row = input_ + sources.rows[y + kQuad] * pitch_;
    const auto columns = sources.columns[quad + 1];
    return {row[columns[0]], row[columns[1]], row[columns[2]], row[columns[3]]};
  }

  // The same with zeros outside the image.
  __device__ Quad load_or_zeros(int quad, int y) const {
    Quad elements;
#pragma unroll
    for (int i = 0, x = quad * kQuad; i < kQuad; ++i, ++x)
      elements[i] = y >= -above_ && y < below_ && x >= -before_ && x < after_ ? input_[y * pitch_ + x] : 0;
    return elements;
  }

  __device__ void find(Sources& sources, const Tiles& tiles, BorderRule border) const {
    for (int i = threadIdx.x; i < tiles.pitch() * kQuad; i += kThreads)
      sources.columns[i / kQuad][i % kQuad] = border(i - kQuad + before_, before_ + after_) - before_;
    for (int i = threadIdx.x; i < tiles.height + 2 * kQuad; i += kThreads)
      sources.rows[i] = border(i - kQuad + above_, above_ + below_) - above_;
  }

  __device__ void store(int x, int y, Quad quad, bool is_aligned) const {
    if (y >= below_ || x >= after_) return;
    Key* target = output_ + y * pitch_ + x;
    if (is_aligned) {
      *reinterpret_cast<Unit<sizeof(Quad)>*>(target) = bit_cast<Unit<sizeof(Quad)>>(quad);
      return;
    }
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if (x + i < after_) target[i] = quad[i];
    }
  }

 private:
  const Key* input_;
  Key* output_;
  int64_t pitch_;
  int above_, below_, before_, after_;  // The image reaches this far from the corner, within the halo.
  bool is_plain_;
};

// `load(tile, quad, y)` reads the image.
template <int kReach, int kLoads = kBatch, class Key, class Load>
__device__ __forceinline__ void stage(Vec<Word<Key>, kQuad>* staged, const Tiles& tiles,
                                      ReversibleOrder<Key> key_order, Load load) {
  constexpr int kTiles = kKeysPerWord<Key>;
  const int count = (tiles.height + 2 * kReach) * tiles.pitch();
  const auto load_quads = [&](int i) {
    const int row = i * tiles.pitch_reciprocal >> 16;
    typename Packing<Key>::Quads quads;
#pragma unroll
    for (int t = 0; t < kTiles; ++t) quads[t] = load(t, i - row * tiles.pitch() - 1, row - kReach);
    return quads;
  };
  for_each_batched<kLoads>(threadIdx.x, kThreads, count, load_quads, [&](int i, const auto& quads) {
    staged[i] = Packing<Key>{key_order}.pack(quads);
  });
}

template <class Key, int kSide>
__global__ __launch_bounds__(kThreads) void network_kernel(const __grid_constant__ Filter filter,
                                                           const __grid_constant__ Tiles tiles,
                                                           ReversibleOrder<Key> key_order) {
  constexpr int kReach = kSide / 2, kTiles = kKeysPerWord<Key>;
  using Word = rank::Word<Key>;
  auto* staged = dynamic_shared<Vec<Word, kQuad>>();
  // An odd tile out is paired with itself.
  const int64_t first_tile = int64_t(blockIdx.x) * kTiles;
  const Tile<Key> pair[] = {{filter, tiles, first_tile},
                            {filter, tiles, min(first_tile + 1, tiles.count - 1)}};

  if (pair[0].is_plain() && pair[kTiles - 1].is_plain()) {
    stage<kReach>(staged, tiles, key_order, [&](int t, int quad, int y) { return pair[t].load(quad, y); });
  } else if (filter.border.is_constant()) {
    stage<kReach, 1>(staged, tiles, key_order,
                     [&](int t, int quad, int y) { return pair[t].load_or_zeros(quad, y); });
  } else {
    __shared__ typename Tile<Key>::Sources sources[kTiles];
#pragma unroll
    for (int t = 0; t < kTiles; ++t) pair[t].find(sources[t], tiles, filter.border);
    __syncthreads();
    stage<kReach>(staged, tiles, key_order,
                  [&](int t, int quad, int y) { return pair[t].load(quad, y, sources[t]); });
  }
  __syncthreads();

  for (int patch = threadIdx.x; patch < tiles.quads * tiles.height / kPatchHeight; patch += kThreads) {
    const int row = patch * tiles.quads_reciprocal >> 16, quad = patch - row * tiles.quads;
    const auto* corner = staged + row * kPatchHeight * tiles.pitch() + quad;
    MedianNetwork<Word, kSide, kQuad, kPatchHeight> network;
#pragma unroll
    for (int y = 0; y < kSide + kPatchHeight - 1; ++y, corner += tiles.pitch()) {
      const Vec<Word, kQuad> quads[] = {corner[0], corner[1], corner[2]};
#pragma unroll
      for (int x = 0; x < kSide + kQuad - 1; ++x)
        network.keys[y][x] = quads[(x + kQuad - kReach) / kQuad][(x + kQuad - kReach) % kQuad];
    }
    network.run();
#pragma unroll
    for (int y = 0; y < kPatchHeight; ++y) {
      const auto medians = Packing<Key>{key_order}.unpack(network.medians[y]);
#pragma unroll
      for (int t = 0; t < kTiles; ++t)
        pair[t].store(quad * kQuad, row * kPatchHeight + y, medians[t], tiles.are_aligned);
    }
  }
}

}  // namespace

void median_by_networks(Context& context, const Filter& filter) {
  const Tiles tiles(filter);
  visit_network(filter, [&]<class Key>(Key, auto side) {
    const int shared_bytes = (tiles.height + side - 1) * tiles.pitch() * kQuad * sizeof(uint32_t);
    launch<network_kernel<Key, side>>(context,
                                      {ceil_div(tiles.count, kKeysPerWord<Key>), kThreads, shared_bytes},
                                      filter, tiles, ReversibleOrder<Key>(filter.dtype));
  });
}

}  // namespace gpuops::rank
