// CLAHE in two passes. First a block counts each tile and makes its table. Then every sample is looked up in
// the tables of the four tiles around it, and the results are blended.
#include "device/cumulative.cuh"
#include "device/lane_counters.cuh"
#include "image/clahe/clahe.h"
#include "image/fill.cuh"
#include "image/vectors.cuh"

namespace gpuops::image {
namespace {

constexpr int kTableThreads = 256;  // One for each level of a byte.

// Rows or vectors that a thread has in flight.
constexpr int kTileLoads = 4;

// The counters of a tile. Sixteen copies of three channels fit, and four such blocks keep memory busy.
constexpr int kTileCounterBytes = 48 * 1024;

// A thread that blends tiles works out its columns' weights once. Few warps and many rows repay that.
constexpr int kBlendThreads = 128;
constexpr int kBlendRows = 160;
constexpr int kBlendTableBytes = 48 * 1024;

// Counts `kChannels` neighbouring planes of the tile whose corner is (top, left).
template <class T, int kChannels>
__device__ __forceinline__ void count_tile(const Images& images, const T* plane, const TileGrid& grid,
                                           int top, int left, const LaneCounters<>& counters) {
  using Rule = TileRule<T>;
  constexpr int N = FullVec<T>::kSize;
  const auto row_at = [&](int y) {
    return plane + int64_t(reflect(top + y, images.height)) * images.row_length();
  };

  // What lies inside the image is read as vectors, unless other channels come between.
  const int inside = images.pixel_stride() == kChannels ? clamp(images.width - left, 0, grid.across.size) : 0;
  const uint32_t row_vectors = inside * kChannels / N, vectors = row_vectors * grid.down.size;
  for (uint32_t first = threadIdx.x; first < vectors; first += kTileLoads * kTableThreads) {
    WordsOf<T, N> loaded[kTileLoads];
    uint32_t offsets[kTileLoads];
#pragma unroll
    for (int v = 0; v < kTileLoads; ++v) {
      const uint32_t vector = first + v * kTableThreads;
      offsets[v] = vector % row_vectors * N;
      if (vector < vectors)
        loaded[v] = load_words<N>(row_at(vector / row_vectors) + left * kChannels + offsets[v]);
    }
#pragma unroll
    for (int v = 0; v < kTileLoads; ++v) {
      if (first + v * kTableThreads >= vectors) break;
#pragma unroll
      for (int phase = 0; phase < kChannels; ++phase) {
        const LaneCounters<> channel = counters.from((offsets[v] + phase) % kChannels * Rule::kBins);
#pragma unroll
        for (int i = phase; i < N; i += kChannels)
          channel.add(sample_of<T>(loaded[v], i) / (kLevels<T> / Rule::kBins));
      }
    }
  }

  const uint32_t done = row_vectors * N, rest = grid.across.size * kChannels - done;
  for (uint64_t i = threadIdx.x; i < uint64_t(rest) * grid.down.size; i += kTableThreads) {
    const uint32_t offset = done + uint32_t(i) % rest, channel = offset % kChannels;
    const int x = reflect(left + offset / kChannels, images.width);
    counters.add(channel * Rule::kBins +
                 Rule::bin_of(row_at(uint32_t(i) / rest)[x * images.pixel_stride() + channel]));
  }
}

template <class T, int kChannels>
__global__ __launch_bounds__(kTableThreads, 4) void tables_kernel(Images images, TileGrid grid,
                                                                  TileRule<T> rule, int copies,
                                                                  typename TileRule<T>::Entry* tables) {
  constexpr int kBins = TileRule<T>::kBins;
  const uint32_t tile = blockIdx.x % grid.count(), group = blockIdx.x / grid.count();
  const int64_t plane = int64_t(group) * kChannels;
  const int64_t start =
      images.pixel_stride() == kChannels ? plane * images.pixels() : images.plane_start(plane);
  const LaneCounters<> counters(dynamic_shared<char>(), kChannels * kBins, copies);
  counters.clear();
  __syncthreads();
  count_tile<T, kChannels>(images, images.as<T>() + start, grid, tile / grid.across.tiles * grid.down.size,
                           tile % grid.across.tiles * grid.across.size, counters);
  __syncthreads();

  for (int channel = 0; channel < kChannels; ++channel) {
    const auto clipped = cumulative_counts<kTableThreads>(
        kBins, [&](int bin) { return rule.clip(counters.total(channel * kBins + bin)); });
    auto* table = tables + ((plane + channel) * grid.count() + tile) * kBins;
    clipped.for_each(
        [&](auto at) { table[at.bin] = rule.entry(at.bin, at.below + at.count, clipped.total()); });
  }
}

template <class T, int kChannels>
void make_tables(Context& context, const Images& images, const TileGrid& grid,
                 typename TileRule<T>::Entry* tables) {
  constexpr int kSlots = kChannels * TileRule<T>::kBins;
  const int copies = LaneCounters<>::copies_for(kSlots, grid.area() * kChannels, kTileCounterBytes);
  const LaunchShape shape{images.planes() / kChannels * grid.count(), kTableThreads,
                          LaneCounters<>::bytes_for(kSlots, copies)};
  launch<tables_kernel<T, kChannels>>(context, shape, images, grid, TileRule<T>(grid), copies, tables);
}

constexpr int kSpanBytes = kWarpSize * kVectorBytes;

// Blends bytes. A block takes a span of columns, in a band of rows that lies in one row of cells.
//
// For each cell and level it packs the entries of the four tiles into one word of shared memory. A sample
// then costs one look-up, two dot products across and two multiplications down. A thread keeps its 16
// columns, and so their tables and weights stay in registers.
template <int kChannels>
__global__ __launch_bounds__(kBlendThreads) void blend_kernel(Images images, TileGrid grid, uint32_t spans,
                                                              uint32_t bands, const uint8_t* tables,
                                                              uint8_t* blended) {
  constexpr int kWarps = kBlendThreads / kWarpSize;
  const TileAxis across = grid.across, down = grid.down;
  const uint32_t span = blockIdx.x % spans, band = blockIdx.x / spans % bands,
                 row_of_cells = blockIdx.x / spans / bands;
  const int cell_y = row_of_cells % (down.tiles + 1), length = images.width * kChannels;
  const int64_t raster = row_of_cells / (down.tiles + 1);
  const int top = down.cell_start(cell_y) + band * kBlendRows;
  const int bottom = min(min(top + kBlendRows, down.cell_start(cell_y + 1)), images.height);
  if (top >= bottom) return;

  const int span_start = span * kSpanBytes, span_last = min(span_start + kSpanBytes, length) - 1;
  const int first_cell = across.locate(span_start / kChannels) >> kBlendBits;
  const int cells = (across.locate(span_last / kChannels) >> kBlendBits) - first_cell + 1;
  auto* packed = dynamic_shared<Vec<uint32_t, 4>>();  // [cell][channel][level]
  for (uint32_t i = threadIdx.x; i < cells * kChannels * 64; i += kBlendThreads) {
    const int cell_x = first_cell + i / 64 / kChannels;
    const uint8_t* plane = tables + (raster * kChannels + i / 64 % kChannels) * grid.count() * 256;
    const auto entries = [&](int y, int x) {
      return reinterpret_cast<const uint32_t*>(plane)[(y * across.tiles + x) * 64 + i % 64];
    };
    const int above = down.first_tile(cell_y), below = down.second_tile(cell_y);
    const int left = across.first_tile(cell_x), right = across.second_tile(cell_x);
    const uint32_t a = entries(above, left), b = entries(above, right), c = entries(below, left),
                   d = entries(below, right);
    packed[i] = {gather_bytes<0>(a, b, c, d), gather_bytes<1>(a, b, c, d), gather_bytes<2>(a, b, c, d),
                 gather_bytes<3>(a, b, c, d)};
  }
  __syncthreads();

  const int column = span_start + lane_index() * kVectorBytes, count = length - column;
  if (count <= 0) return;
  uint32_t table_starts[kVectorBytes], weight_pairs[kVectorBytes];
#pragma unroll
  for (int i = 0; i < kVectorBytes; ++i) {
    const uint32_t sample = min(column + i, span_last), x = across.locate(sample / kChannels),
                   weight = x % kBlendOne;
    table_starts[i] =
        (((x >> kBlendBits) - first_cell) * kChannels + sample % kChannels) * 256 * sizeof(uint32_t);
    weight_pairs[i] = (weight << 16) + kBlendOne - weight;
    keep_in_register(table_starts[i]);
    keep_in_register(weight_pairs[i]);
  }

  const int64_t start = raster * images.height * length + column;
  for (int first = top + warp_index(); first < bottom; first += kTileLoads * kWarps) {
    Vec<uint32_t, 4> loaded[kTileLoads];
#pragma unroll
    for (int v = 0; v < kTileLoads; ++v) {
      const int y = first + v * kWarps;
      if (y < bottom)
        loaded[v] = load_words<kVectorBytes>(images.as<uint8_t>() + start + int64_t(y) * length, count);
    }
#pragma unroll
    for (int v = 0; v < kTileLoads; ++v) {
      const int y = first + v * kWarps;
      if (y >= bottom) break;
      const uint32_t weight = clamp(down.locate(y) - cell_y * kBlendOne, 0, kBlendOne);
      const auto at = [&](int i) {
        const char* table = reinterpret_cast<const char*>(packed) + table_starts[i];
        const uint32_t corners = reinterpret_cast<const uint32_t*>(table)[sample_of<uint8_t>(loaded[v], i)];
        return blend_to_top_byte(__dp2a_lo(weight_pairs[i], corners, 0u),
                                 __dp2a_hi(weight_pairs[i], corners, 0u), weight);
      };
      Vec<uint32_t, 4> result;
#pragma unroll
      for (int i = 0; i < kVectorBytes; i += 4)
        result[i / 4] = gather_bytes<3>(at(i), at(i + 1), at(i + 2), at(i + 3));
      store_words(blended + start + int64_t(y) * length, result, count);
    }
  }
}

template <class T>
void blend_one_by_one(Context& context, const Images& images, const TileGrid& grid,
                      const typename TileRule<T>::Entry* tables, T* blended) {
  fill_rows(context, blended, images.rasters() * images.height, images.row_length(),
            BlendTiles<T>{images, grid, tables});
}

template <class T, int kChannels>
void run_clahe(Context& context, const Images& images, const TileGrid& grid, void* output) {
  auto* tables =
      context.scratch<typename TileRule<T>::Entry>(images.planes() * grid.count() * TileRule<T>::kBins);
  T* blended = static_cast<T*>(output);
  make_tables<T, kChannels>(context, images, grid, tables);
  if constexpr (sizeof(T) == 1) {
    const int cells = min((kSpanBytes / kChannels + 1) / grid.across.size + 3, grid.across.tiles + 1);
    const int table_bytes = cells * kChannels * 256 * sizeof(uint32_t);
    if (images.pixel_stride() == kChannels && table_bytes <= kBlendTableBytes &&
        prefers("clahe.packed_tables", true)) {
      const uint32_t spans = ceil_div(images.row_length(), kSpanBytes),
                     bands = ceil_div(grid.down.size, kBlendRows);
      const int64_t blocks = images.rasters() * (grid.down.tiles + 1) * bands * spans;
      return launch<blend_kernel<kChannels>>(context, {blocks, kBlendThreads, table_bytes}, images, grid,
                                             spans, bands, tables, blended);
    }
  }
  settle_for("clahe.one_by_one");
  blend_one_by_one(context, images, grid, tables, blended);
}

}  // namespace

void clahe(Context& context, const Images& images, const TileGrid& grid, void* equalized) {
  if (images.dtype == DType::kUInt16) return run_clahe<uint16_t, 1>(context, images, grid, equalized);
  if (images.pixel_stride() == 3) return run_clahe<uint8_t, 3>(context, images, grid, equalized);
  if (images.pixel_stride() == 4) return run_clahe<uint8_t, 4>(context, images, grid, equalized);
  run_clahe<uint8_t, 1>(context, images, grid, equalized);
}

}  // namespace gpuops::image
