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

// Where tiles are too few to fill the GPU, several blocks count each, and none has fewer samples than this.
constexpr int kLeastPartSamples = 32 * 1024;

// Counts part `part` of `parts` of the tile whose corner is (top, left), in `kChannels` neighbouring planes.
template <class T, int kChannels, class Plane>
__device__ __forceinline__ void count_tile(const Images& images, const T* plane, const TileGrid& grid,
                                           const Plane& binned, int slots_per_channel, int top, int left,
                                           uint32_t part, uint32_t parts, const LaneCounters<>& counters) {
  constexpr int N = FullVec<T>::kSize;
  const auto row_at = [&](int y) {
    return plane + int64_t(mirrored(top + y, images.height)) * images.row_length();
  };

  // What lies inside the image is read as vectors, unless other channels come between.
  const int inside = images.pixel_stride() == kChannels ? clamp(images.width - left, 0, grid.across.size) : 0;
  const uint32_t row_vectors = inside * kChannels / N, vectors = row_vectors * grid.down.size;
  constexpr int kRound = kTileLoads * kTableThreads;
  for (uint32_t first = part * kRound + threadIdx.x; first < vectors; first += parts * kRound) {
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
        const LaneCounters<> channel = counters.from((offsets[v] + phase) % kChannels * slots_per_channel);
#pragma unroll
        for (int i = phase; i < N; i += kChannels) channel.add(binned.counter_of(sample_of<T>(loaded[v], i)));
      }
    }
  }

  const uint32_t done = row_vectors * N, rest = grid.across.size * kChannels - done;
  for (uint64_t i = part * kTableThreads + threadIdx.x; i < uint64_t(rest) * grid.down.size;
       i += parts * kTableThreads) {
    const uint32_t offset = done + uint32_t(i) % rest, channel = offset % kChannels;
    const int x = mirrored(left + offset / kChannels, images.width);
    counters.add(channel * slots_per_channel +
                 binned.counter_of(row_at(uint32_t(i) / rest)[x * images.pixel_stride() + channel]));
  }
}

// Called by the whole block.
template <class Rule, class CountOf>
__device__ __forceinline__ void write_table(const Rule& rule, int64_t plane, CountOf count_of,
                                            typename Rule::Entry* table) {
  const auto clipping = rule.for_plane(plane).for_tile(count_of);
  const auto clipped =
      cumulative_counts<kTableThreads>(rule.bins(), [&](int bin) { return clipping.clip(count_of(bin)); });
  clipped.for_each(
      [&](auto at) { table[at.bin] = clipping.entry(at.bin, at.below + at.count, clipped.total()); });
}

// A block that has a tile to itself makes its tables. One that has a part adds to `counts`, which
// has the counters of each table in turn.
template <class T, int kChannels, class Rule>
__global__ __launch_bounds__(kTableThreads, 4) void tiles_kernel(Images images, TileGrid grid, Rule rule,
                                                                 Band band, uint32_t parts, int copies,
                                                                 uint32_t* counts,
                                                                 typename Rule::Entry* tables) {
  const uint32_t job = blockIdx.x / parts, tile_of_band = job % band.tiles,
                 tile = band.first_tile + tile_of_band;
  const int64_t plane = int64_t(job / band.tiles) * kChannels;
  const int64_t start =
      images.pixel_stride() == kChannels ? plane * images.pixels() : images.plane_start(plane);
  const LaneCounters<> counters(dynamic_shared<char>(), kChannels * rule.counters(), copies);
  counters.clear();
  __syncthreads();
  count_tile<T, kChannels>(images, images.as<T>() + start, grid, rule.for_plane(plane), rule.counters(),
                           tile / grid.across.tiles * grid.down.size,
                           tile % grid.across.tiles * grid.across.size, blockIdx.x % parts, parts, counters);
  __syncthreads();

  for (int channel = 0; channel < kChannels; ++channel) {
    const int64_t table = (plane + channel) * band.tiles + tile_of_band;
    const auto count_of = [&](int slot) { return counters.total(channel * rule.counters() + slot); };
    if (parts == 1) {
      write_table(rule, plane, count_of, tables + table * rule.bins());
    } else {
      for (int slot = threadIdx.x; slot < rule.counters(); slot += kTableThreads) {
        if (const uint32_t count = count_of(slot)) atomic_add(counts + table * rule.counters() + slot, count);
      }
    }
  }
}

template <class Rule>
__global__ __launch_bounds__(kTableThreads) void tables_kernel(Rule rule, uint32_t tiles,
                                                               const uint32_t* counts,
                                                               typename Rule::Entry* tables) {
  const int64_t table = blockIdx.x;
  const auto count_of = [&](int slot) { return counts[table * rule.counters() + slot]; };
  write_table(rule, blockIdx.x / tiles, count_of, tables + table * rule.bins());
}

template <class T, int kChannels, class Rule>
void make_tables(Context& context, const Images& images, const TileGrid& grid, const Rule& rule,
                 const Band& band, typename Rule::Entry* tables) {
  const int64_t all_tables = images.planes() * band.tiles, jobs = all_tables / kChannels,
                samples = grid.area() * kChannels;
  int64_t parts = min(4 * current_device().multiprocessors / jobs, samples / kLeastPartSamples);
  uint32_t* counts = nullptr;
  if (prefers("clahe.tiles.in_parts", parts >= 4)) {  // Fewer would not repay two more launches.
    parts = max(parts, 2);
    counts = cleared_scratch<uint32_t>(context, all_tables * rule.counters());
  } else {
    settle_for("clahe.tiles.whole");
    parts = 1;
  }
  const int slots = kChannels * rule.counters(),
            copies = LaneCounters<>::copies_for(slots, samples / parts, kTileCounterBytes);
  const LaunchShape shape{jobs * parts, kTableThreads, LaneCounters<>::bytes_for(slots, copies)};
  launch<tiles_kernel<T, kChannels, Rule>>(context, shape, images, grid, rule, band, uint32_t(parts), copies,
                                           counts, tables);
  if (counts)
    launch<tables_kernel<Rule>>(context, {all_tables, kTableThreads}, rule, uint32_t(band.tiles), counts,
                                tables);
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

// Fails if a span has too many cells.
template <int kChannels>
bool blend_packed(Context& context, const Images& images, const TileGrid& grid, const uint8_t* tables,
                  uint8_t* blended) {
  const int cells = min((kSpanBytes / kChannels + 1) / grid.across.size + 3, grid.across.tiles + 1);
  const int table_bytes = cells * kChannels * 256 * sizeof(uint32_t);
  if (images.pixel_stride() != kChannels || table_bytes > kBlendTableBytes ||
      !prefers("clahe.packed_tables", true))
    return false;
  const uint32_t spans = ceil_div(images.row_length(), kSpanBytes),
                 bands = ceil_div(grid.down.size, kBlendRows);
  const int64_t blocks = images.rasters() * (grid.down.tiles + 1) * bands * spans;
  launch<blend_kernel<kChannels>>(context, {blocks, kBlendThreads, table_bytes}, images, grid, spans, bands,
                                  tables, blended);
  return true;
}

template <int kChannels, class T, class Rule>
void run_clahe(Context& context, const Images& images, const TileGrid& grid, const Rule& rule, T* blended) {
  for_each_band(context, images, grid, rule, [&](const Band& band, typename Rule::Entry* tables) {
    make_tables<T, kChannels>(context, images, grid, rule, band, tables);
    if constexpr (std::is_same_v<Rule, ByteRule>) {
      if (blend_packed<kChannels>(context, images, grid, tables, blended)) return;
    }
    settle_for("clahe.one_by_one");
    fill_rows(context, blended + band.first_row * images.row_length(), band.rows, images.row_length(),
              BlendTiles<T, Rule>{images, grid, rule, band, tables});
  });
}

}  // namespace

void clahe(Context& context, const Images& images, const TileGrid& grid, const Binning& binning,
           void* output) {
  visit_rule(images.dtype, grid, binning, [&]<class T, class Rule>(T, const Rule& rule) {
    T* equalized = static_cast<T*>(output);
    if constexpr (std::is_same_v<Rule, ByteRule>) {
      if (images.pixel_stride() == 3) return run_clahe<3>(context, images, grid, rule, equalized);
      if (images.pixel_stride() == 4) return run_clahe<4>(context, images, grid, rule, equalized);
    }
    run_clahe<1>(context, images, grid, rule, equalized);
  });
}

}  // namespace gpuops::image
