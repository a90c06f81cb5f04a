// CLAHE's tiles, and the way from their histograms to look-up tables.
#pragma once

#include "core/divisor.h"
#include "image/sample.h"

namespace gpuops::image {

constexpr int kMaxGrid = 1024, kMaxTileBins = 4096;
constexpr int kBlendBits = 12, kBlendOne = 1 << kBlendBits;

// Tiles along one axis. Cell c lies between the centres of tiles c - 1 and c, so there is one more cell.
struct TileAxis {
  int tiles, size;
  uint64_t inverse;  // Of the size, times 2^44.

  TileAxis(int tiles, int size) : tiles(tiles), size(size), inverse((uint64_t(1) << 44) / size) {}

  // The cell, and in the low kBlendBits the weight of its second tile.
  GPUOPS_HD int locate(int position) const {
    return int((uint32_t(position) * inverse + (uint64_t(kBlendOne + 1) << 31)) >> 32);
  }

  GPUOPS_HD int cell_start(int cell) const { return max(cell * size - size / 2, 0); }
  GPUOPS_HD int first_tile(int cell) const { return max(cell - 1, 0); }
  GPUOPS_HD int second_tile(int cell) const { return min(cell, tiles - 1); }
};

struct TileGrid {
  TileAxis down, across;
  double clip_limit;  // 0 is none.

  // As OpenCV does it: unless the grid divides both sides, each grows by 1 to `tiles` mirrored pixels.
  static TileGrid of(int height, int width, int rows, int columns, double clip_limit) {
    const int growth = height % rows != 0 || width % columns != 0;
    const auto axis = [=](int side, int tiles) {
      const int size = side / tiles + growth;
      return TileAxis(min(tiles, (side - 1) / size + 2), size);  // No pixel is near any further tiles.
    };
    return {axis(height, rows), axis(width, columns), clip_limit};
  }

  GPUOPS_HD int count() const { return down.tiles * across.tiles; }
  GPUOPS_HD int64_t area() const { return int64_t(down.size) * across.size; }
};

// The levels from 0 to `top` are counted in this many bins, which are no more than they.
struct Binning {
  int top, bins;

  bool is_a_bin_a_byte() const { return top == UINT8_MAX && bins == kLevels<uint8_t>; }
};

// Where a level lies among the bins.
struct BinPlace {
  int bin;
  float fraction;
};

// A rule says how a tile's histogram is clipped and becomes its table. `entry` takes the clipped counts of
// the bins up to and including this one, and of all bins.
//
// This is OpenCV's, for bytes with a bin each: what is clipped off is dealt out in whole counts.
class ByteRule {
 public:
  using Count = uint32_t;
  using Entry = uint8_t;
  static constexpr int kBins = 256, kMaxBins = kBins;

  explicit ByteRule(const TileGrid& grid) : area_(grid.area()), scale_(255.f / area_) {
    const double limit = clamp(grid.clip_limit * area_ / kBins, 1, area_);
    limit_ = grid.clip_limit > 0 ? Count(limit) : area_;
  }

  GPUOPS_HD static constexpr int bins() { return kBins; }
  GPUOPS_HD static BinPlace place_of(uint32_t level) { return {int(level), 1}; }
  GPUOPS_HD static float look_up(const Entry* table, BinPlace place) { return table[place.bin]; }
  GPUOPS_HD Count clip(uint32_t count) const { return min(count, limit_); }

  GPUOPS_HD Entry entry(int bin, Count through, Count total) const {
    const Count excess = area_ - total, each = excess / kBins, rest = excess % kBins;
    const Count lucky = rest ? min(bin / (kBins / rest) + 1, rest) : 0;
    return to_sample<uint8_t>(product(float(through + each * (bin + 1) + lucky), scale_));
  }

 private:
  Count area_, limit_;
  float scale_;
};

// For all else. A tile has too few pixels for a bin a level, or for whole counts to be dealt out evenly. So a
// straight line runs through the levels of each bin, and counts have 16 binary places.
//
// Bin 0 is black alone, and bin b ends at b / (bins - 1) of white, as a byte's do. A picture that was scaled
// up from `bins` levels thus keeps its look. The exception is the finest binning of 16 bits: 16 levels to
// each bin.
class InterpolatingRule {
 public:
  using Count = uint64_t;
  using Entry = float;
  static constexpr int kMaxBins = kMaxTileBins;

  InterpolatingRule(const TileGrid& grid, const Binning& binning)
      : top_(binning.top), bins_(binning.bins), area_(grid.area() << 16), scale_(double(top_) / area_) {
    limit_ = grid.clip_limit > 0 ? Count(min(grid.clip_limit * area_ / bins_, area_)) : area_;
    const bool is_finest = top_ == UINT16_MAX && bins_ == kMaxBins;
    first_width_ = is_finest;
    steps_per_level_ = is_finest ? 1 : bins_ - 1;
    first_step_ = is_finest ? 0 : top_ - 1;
    steps_per_bin_ = Divisor(is_finest ? kLevels<uint16_t> / kMaxBins : top_, UINT32_MAX);
    within_step_ = is_finest ? 0.5f : 1;
    step_fraction_ = 1.f / steps_per_bin_.value();
  }

  GPUOPS_HD int bins() const { return bins_; }

  GPUOPS_HD BinPlace place_of(uint32_t level) const {
    const uint32_t step = level * steps_per_level_ + first_step_, bin = steps_per_bin_.quotient(step);
    const int steps_in_bin = step - bin * uint32_t(steps_per_bin_.value());
    return {int(bin), product(float(steps_in_bin) + within_step_, step_fraction_)};
  }

  GPUOPS_HD static float look_up(const Entry* table, BinPlace place) {
    const float start = place.bin ? table[place.bin - 1] : 0;
    return start + product(table[place.bin] - start, place.fraction);
  }

  GPUOPS_HD Count clip(uint32_t count) const { return min(Count(count) << 16, limit_); }

  // What is clipped off is dealt out by the bins' widths.
  GPUOPS_HD Entry entry(int bin, Count through, Count total) const {
    const double share = double(bin + first_width_) * (1. / (bins_ - 1 + first_width_));
    return float(double(through + Count(double(area_ - total) * share)) * scale_);
  }

 private:
  int top_, bins_;
  Count area_, limit_;
  double scale_;
  int first_width_;                        // Of bin 0, where the others have 1.
  uint32_t steps_per_level_, first_step_;  // Steps divide both levels and bins.
  Divisor steps_per_bin_;
  float within_step_, step_fraction_;
};

// Calls `f` with a value of the levels' type, and their rule.
template <class F>
void visit_rule(DType dtype, const TileGrid& grid, const Binning& binning, F&& f) {
  if (dtype == DType::kUInt16) return f(uint16_t{}, InterpolatingRule(grid, binning));
  return binning.is_a_bin_a_byte() ? f(uint8_t{}, ByteRule(grid))
                                   : f(uint8_t{}, InterpolatingRule(grid, binning));
}

// Rows of the rasters, and the tiles of each plane that they need.
struct Band {
  int64_t first_row, rows;
  int first_tile, tiles;
};

// Calls `work(band, tables)`, with room for the band's tables. The binding slices a batch until all of them
// fit, or one plane is left. Only that is worked on in several bands.
template <class Rule, class Work>
void for_each_band(Context& context, const Images& images, const TileGrid& grid, const Rule& rule,
                   Work work) {
  using Entry = typename Rule::Entry;
  static_assert(int64_t(kMaxGrid) * kMaxGrid * ByteRule::kBins <= kSliceScratchBytes,
                "bytes are never split");
  const TileAxis& down = grid.down;
  const int64_t per_row = int64_t(grid.across.tiles) * rule.bins();
  const int64_t fitting_rows = kSliceScratchBytes / (per_row * sizeof(Entry));
  Entry* tables = context.scratch<Entry>(images.planes() * min(fitting_rows, down.tiles) * per_row);
  if (down.tiles <= fitting_rows)
    return work(Band{0, images.rasters() * images.height, 0, grid.count()}, tables);
  const int64_t step = (fitting_rows - 3) * down.size;  // A band needs tiles on either side of its own.
  for (int64_t top = 0; top < images.height; top += step) {
    const int64_t rows = min(step, images.height - top);
    const int first = down.first_tile(down.locate(top) >> kBlendBits);
    const int last = down.second_tile(down.locate(top + rows - 1) >> kBlendBits);
    work(Band{top, rows, first * grid.across.tiles, (last - first + 1) * grid.across.tiles}, tables);
  }
}

// Bytes blend in integers. This is the second of the two directions.
GPUOPS_HD uint32_t blend_to_top_byte(uint32_t first, uint32_t second, uint32_t weight) {
  return first * (kBlendOne - weight) + second * weight + (1 << 23);
}

// Blends the tables, [plane][tile][bin], of the four tiles around each sample.
template <class T, class Rule>
struct BlendTiles {
  Images images;
  TileGrid grid;
  Rule rule;
  Band band;
  const typename Rule::Entry* tables;

  GPUOPS_HD auto operator()(int64_t row_of_band) const {
    const int64_t row = band.first_row + row_of_band, per_plane = int64_t(band.tiles) * rule.bins();
    const uint32_t channels = images.pixel_stride();
    const T* samples = images.as<T>() + row * images.row_length();
    const TileAxis across = grid.across;
    const int y = grid.down.locate(row % images.height);
    const auto tables_of = [&](int64_t tile_row) {
      return tables + row / images.height * channels * per_plane +
             (tile_row * across.tiles - band.first_tile) * rule.bins();
    };
    const auto* above = tables_of(grid.down.first_tile(y >> kBlendBits));
    const auto* below = tables_of(grid.down.second_tile(y >> kBlendBits));
    return [=, rule = rule](uint32_t i) {
      const uint32_t column = channels == 1 ? i : i / channels;
      const int x = across.locate(column);
      const BinPlace place = rule.place_of(samples[i]);
      const auto mix = [](float a, float b, int at) {
        return a + product(b - a, float(at % kBlendOne) / kBlendOne);
      };
      const auto down = [&](int tile) {
        const int64_t table = (i - column * channels) * per_plane + tile * rule.bins();
        return mix(Rule::look_up(above + table, place), Rule::look_up(below + table, place), y);
      };
      const float left = down(across.first_tile(x >> kBlendBits)),
                  right = down(across.second_tile(x >> kBlendBits));
      if constexpr (std::is_same_v<Rule, ByteRule>) {  // Both are exact.
        return T(blend_to_top_byte(int(left * kBlendOne), int(right * kBlendOne), x % kBlendOne) >> 24);
      } else {
        return to_sample<T>(mix(left, right, x));
      }
    };
  }
};

// Of levels.
void clahe(Context&, const Images&, const TileGrid&, const Binning&, void* equalized);

}  // namespace gpuops::image
