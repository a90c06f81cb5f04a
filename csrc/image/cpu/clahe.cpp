// CLAHE on the CPU.
#include <algorithm>
#include <utility>
#include <vector>

#include "image/cpu/fill.h"
#include "image/cpu/methods.h"

namespace gpuops::image {
namespace {

// Samples go through each step in blocks of this many, so that the steps without look-ups vectorise.
constexpr int kBlock = 256;

// This many rows share the work of locating a block's columns among the tiles.
constexpr int kBlockRows = 16;

template <class T, class Rule>
void make_tile_table(const Images& images, const TileGrid& grid, const Rule rule, int64_t plane, int tile,
                     typename Rule::Entry* table) {
  // Neighbours are often equal, and each would wait for the other's count if they shared a histogram.
  constexpr int kCopies = std::is_same_v<Rule, ByteRule> ? 4 : 1;
  uint32_t counts[kCopies][Rule::kMaxCounters];
  for (auto& copy : counts) std::fill_n(copy, rule.counters(), 0);
  const auto binned = rule.for_plane(plane);
  const int top = tile / grid.across.tiles * grid.down.size,
            left = tile % grid.across.tiles * grid.across.size;
  const int right = left + grid.across.size;
  const int64_t stride = images.pixel_stride();
  for (int y = top; y < top + grid.down.size; ++y) {
    const T* row = images.as<T>() + images.plane_start(plane) +
                   int64_t(mirrored(y, images.height)) * images.row_length();
    int x = left;
    if constexpr (std::is_same_v<Rule, ByteRule>) {
      for (; x + kCopies <= min(right, images.width); x += kCopies) {
        for (int copy = 0; copy < kCopies; ++copy) ++counts[copy][row[(x + copy) * stride]];
      }
    } else {
      for (int count; (count = min(min(right, images.width) - x, kBlock)) > 0; x += count) {
        Real<T> samples[kBlock];
        int counters[kBlock];
        for (int i = 0; i < count; ++i) samples[i] = row[(x + i) * stride];
        for (int i = 0; i < count; ++i) counters[i] = binned.counter_of(samples[i]);
        for (int i = 0; i < count; ++i) ++counts[0][counters[i]];
      }
    }
    for (; x < right; ++x) ++counts[0][binned.counter_of(row[mirrored(x, images.width) * stride])];
  }

  const auto count_of = [&](int counter) {
    uint32_t count = 0;
    for (const auto& copy : counts) count += copy[counter];
    return count;
  };
  const auto clipping = binned.for_tile(count_of);
  typename Rule::Count through[Rule::kMaxCounters], total = 0;
  for (int bin = 0; bin < rule.bins(); ++bin) through[bin] = total += clipping.clip(count_of(bin));
  for (int bin = 0; bin < rule.bins(); ++bin) table[bin] = clipping.entry(bin, through[bin], total);
}

// Blends rows of bytes. For one row of cells, the four tiles' entries for a level are packed into a word: a
// sample then takes one look-up, and the rest vectorises.
class ByteBlender {
 public:
  ByteBlender(const Images& images, const TileGrid& grid, const uint8_t* tables)
      : images_(images),
        grid_(grid),
        tables_(tables),
        starts_(images.row_length()),
        weights_(images.row_length()),
        packed_((grid.across.tiles + 1) * images.pixel_stride() * 256) {
    const int channels = images.pixel_stride();
    for (int i = 0; i < images.row_length(); ++i) {
      const int x = grid.across.locate(i / channels);
      starts_[i] = ((x >> kBlendBits) * channels + i % channels) * 256;
      weights_[i] = x % kBlendOne;
    }
  }

  void blend_row(int64_t row, uint8_t* __restrict output) {
    const int y = grid_.down.locate(row % images_.height), length = images_.row_length();
    pack(row / images_.height, y >> kBlendBits);
    const uint8_t* samples = images_.as<uint8_t>() + row * length;
    const uint32_t *packed = packed_.data(), *starts = starts_.data(), *weights = weights_.data();
    for (int first = 0; first < length; first += kBlock) {
      const int count = min(length - first, kBlock);
      uint32_t corners[kBlock];
      for (int i = 0; i < count; ++i) corners[i] = packed[starts[first + i] + samples[first + i]];
      for (int i = 0; i < count; ++i) {
        const uint32_t weight = weights[first + i], all = corners[i];
        const uint32_t above = (all & 255) * (kBlendOne - weight) + (all >> 8 & 255) * weight;
        const uint32_t below = (all >> 16 & 255) * (kBlendOne - weight) + (all >> 24) * weight;
        output[first + i] = blend_to_top_byte(above, below, y % kBlendOne) >> 24;
      }
    }
  }

 private:
  void pack(int64_t raster, int cell_y) {
    if (std::exchange(packed_for_, std::pair(raster, cell_y)) == std::pair(raster, cell_y)) return;
    const TileAxis &across = grid_.across, &down = grid_.down;
    const int channels = images_.pixel_stride();
    uint32_t* __restrict packed = packed_.data();
    for (int cell = 0; cell <= across.tiles; ++cell) {
      for (int channel = 0; channel < channels; ++channel, packed += 256) {
        const auto table = [&](int y, int x) {
          return tables_ + ((raster * channels + channel) * grid_.count() + y * across.tiles + x) * 256;
        };
        const int above = down.first_tile(cell_y), below = down.second_tile(cell_y);
        const int left = across.first_tile(cell), right = across.second_tile(cell);
        const uint8_t *a = table(above, left), *b = table(above, right), *c = table(below, left),
                      *d = table(below, right);
        for (int level = 0; level < 256; ++level)
          packed[level] = a[level] | b[level] << 8 | c[level] << 16 | uint32_t(d[level]) << 24;
      }
    }
  }

  const Images& images_;
  const TileGrid& grid_;
  const uint8_t* tables_;
  std::vector<uint32_t> starts_, weights_, packed_;
  std::pair<int64_t, int> packed_for_{-1, 0};
};

// Gives the results of `blending` for some rows of its band, a step at a time.
template <class T, class Rule>
void blend_in_steps(const BlendTiles<T, Rule>& blending, int64_t begin, int64_t end, T* blended) {
  const int length = blending.images.row_length();
  for (int first = 0; first < length; first += kBlock) {
    const int count = min(length - first, kBlock);
    int xs[kBlock], lefts[kBlock], rights[kBlock];
    for (int i = 0; i < count; ++i) {
      const TileColumns at = blending.columns_around(first + i);
      xs[i] = at.x, lefts[i] = at.left, rights[i] = at.right;
    }
    for (int64_t row = blending.band.first_row + begin; row < blending.band.first_row + end; ++row) {
      const auto plane = blending.rule.for_plane(blending.first_plane(row));
      const auto around = blending.tables_around(row);
      const T* samples = blending.images.template as<T>() + row * length + first;
      T* __restrict results = blended + row * length + first;
      Real<T> values[kBlock];
      int bins[kBlock];
      float fractions[kBlock], left[kBlock], right[kBlock];
      for (int i = 0; i < count; ++i) values[i] = samples[i];
      for (int i = 0; i < count; ++i) {
        const BinPosition binned_at = plane.locate(values[i]);
        bins[i] = binned_at.bin, fractions[i] = binned_at.fraction;
      }
      for (int i = 0; i < count; ++i) {
        left[i] = around.blend_down(plane, lefts[i], {bins[i], fractions[i]});
        right[i] = around.blend_down(plane, rights[i], {bins[i], fractions[i]});
      }
      for (int i = 0; i < count; ++i) results[i] = plane.result(values[i], left[i], right[i], xs[i]);
    }
  }
}

}  // namespace

void make_tile_tables(const ClaheJob& job) {
  const Band& band = job.band;
  visit_rule(job, [&]<class T, class Rule>(T, const Rule& rule) {
    parallel_each(job.images.planes() * band.tiles, job.grid.area() + 4 * rule.bins(), [&](int64_t table) {
      make_tile_table<T>(job.images, job.grid, rule, table / band.tiles, band.first_tile + table % band.tiles,
                         static_cast<typename Rule::Entry*>(job.tables) + table * rule.bins());
    });
  });
}

void blend_packed(Context&, const ClaheJob& job) {
  const int length = job.images.row_length();
  parallel_ranges(job.band.rows, length, [&](int64_t begin, int64_t end) {
    ByteBlender blender(job.images, job.grid, static_cast<const uint8_t*>(job.tables));
    for (int64_t row = begin; row < end; ++row)
      blender.blend_row(row, static_cast<uint8_t*>(job.output) + row * length);
  });
}

void blend_one_by_one(Context&, const ClaheJob& job) {
  visit_rule(job, [&]<class T, class Rule>(T, const Rule& rule) {
    const BlendTiles<T, Rule> blending(job, rule);
    parallel_ranges(job.band.rows, job.images.row_length(), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += kBlockRows)
        blend_in_steps(blending, row, min(row + kBlockRows, end), static_cast<T*>(job.output));
    });
  });
}

}  // namespace gpuops::image
