// CLAHE in two passes. First a block counts each tile and makes its table. Then every sample is looked up in
// the tables of the four tiles around it, and the results are blended.
#include "device/block/cumulative.cuh"
#include "device/block/lane_counters.cuh"
#include "image/cuda/fill.cuh"
#include "image/cuda/methods.cuh"
#include "image/cuda/vectors.cuh"

namespace gpuops::image {
namespace {

constexpr int kTableThreads = 256;  // A thread takes each level of a byte.

// A thread has this many rows or vectors in flight.
constexpr int kTileLoads = 4;

// A tile's counters may take 16 copies of three channels. Four such blocks keep memory busy.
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

// All threads of the block call this together.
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

// Returns how many channels a block counts together. Only bytes have kernels for more than one.
int channels_together(const ClaheJob& job) {
  return !job.binning.scales && has_usual_stride(job.images) ? job.images.pixel_stride() : 1;
}

template <class T, int kChannels, class Rule>
void launch_tiles(Context& context, const ClaheJob& job, const Rule& rule, int64_t parts) {
  auto* tables = static_cast<typename Rule::Entry*>(job.tables);
  const int64_t all_tables = job.images.planes() * job.band.tiles;
  uint32_t* counts = parts > 1 ? cleared_scratch<uint32_t>(context, all_tables * rule.counters()) : nullptr;
  const int slots = kChannels * rule.counters(),
            copies =
                LaneCounters<>::copies_for(slots, job.grid.area() * kChannels / parts, kTileCounterBytes);
  const LaunchShape shape{all_tables / kChannels * parts, kTableThreads,
                          LaneCounters<>::bytes_for(slots, copies)};
  launch<tiles_kernel<T, kChannels, Rule>>(context, shape, job.images, job.grid, rule, job.band,
                                           uint32_t(parts), copies, counts, tables);
  if (counts)
    launch<tables_kernel<Rule>>(context, {all_tables, kTableThreads}, rule, uint32_t(job.band.tiles), counts,
                                tables);
}

// Returns the shared memory that the cells of one span need.
int packed_table_bytes(const ClaheJob& job) {
  const int channels = job.images.pixel_stride();
  const int cells = min((kSpanBytes / channels + 1) / job.grid.across.size + 3, job.grid.across.tiles + 1);
  return cells * channels * 256 * sizeof(uint32_t);
}

}  // namespace

int64_t parts_to_fill_the_gpu(const ClaheJob& job) {
  const int channels = channels_together(job);
  const int64_t blocks = job.images.planes() * job.band.tiles / channels;
  return min(4 * current_device().multiprocessors / blocks, job.grid.area() * channels / kLeastPartSamples);
}

void make_tile_tables(Context& context, const ClaheJob& job, int64_t parts) {
  visit_rule(job, [&]<class T, class Rule>(T, const Rule& rule) {
    if constexpr (std::is_same_v<Rule, ByteRule>) {
      visit_usual_stride(channels_together(job),
                         [&](auto channels) { launch_tiles<T, channels>(context, job, rule, parts); });
    } else {
      launch_tiles<T, 1>(context, job, rule, parts);
    }
  });
}

bool can_blend_packed(const ClaheJob& job) {
  return !job.binning.scales && has_usual_stride(job.images) && packed_table_bytes(job) <= kBlendTableBytes;
}

void blend_packed(Context& context, const ClaheJob& job) {
  const uint32_t spans = ceil_div(job.images.row_length(), kSpanBytes),
                 bands = ceil_div(job.grid.down.size, kBlendRows);
  const int64_t blocks = job.images.rasters() * (job.grid.down.tiles + 1) * bands * spans;
  visit_usual_stride(job.images.pixel_stride(), [&](auto channels) {
    launch<blend_kernel<channels>>(context, {blocks, kBlendThreads, packed_table_bytes(job)}, job.images,
                                   job.grid, spans, bands, static_cast<const uint8_t*>(job.tables),
                                   static_cast<uint8_t*>(job.output));
  });
}

void blend_one_by_one(Context& context, const ClaheJob& job) {
  const int length = job.images.row_length();
  visit_rule(job, [&]<class T, class Rule>(T, const Rule& rule) {
    fill_rows(context, static_cast<T*>(job.output) + job.band.first_row * length, job.band.rows, length,
              BlendTiles<T, Rule>(job, rule));
  });
}

}  // namespace gpuops::image
