// CLAHE's tiles, and the way from their histograms to look-up tables.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

constexpr int kMaxGrid = 1024;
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
    return {{rows, height / rows + growth}, {columns, width / columns + growth}, clip_limit};
  }

  GPUOPS_HD int count() const { return down.tiles * across.tiles; }
  GPUOPS_HD int64_t area() const { return int64_t(down.size) * across.size; }
};

// How a tile's histogram is clipped and becomes its table. `entry` takes the clipped counts of the bins up to
// and including this one, and of all bins.
template <class T>
class TileRule;

// OpenCV's: what is clipped off is dealt out in whole counts.
template <>
class TileRule<uint8_t> {
 public:
  using Count = uint32_t;
  using Entry = uint8_t;
  static constexpr int kBins = 256;

  explicit TileRule(const TileGrid& grid) : area_(grid.area()), scale_(255.f / area_) {
    const double limit = clamp(grid.clip_limit * area_ / kBins, 1, area_);
    limit_ = grid.clip_limit > 0 ? Count(limit) : area_;
  }

  GPUOPS_HD static int bin_of(uint8_t sample) { return sample; }
  GPUOPS_HD static float look_up(const Entry* table, uint8_t sample) { return table[sample]; }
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

// A tile has too few pixels for a bin a level, or for whole counts to be dealt out evenly. So bins hold 16
// levels, with a straight line through each, and counts have 16 binary places.
template <>
class TileRule<uint16_t> {
 public:
  using Count = uint64_t;
  using Entry = float;
  static constexpr int kBins = 4096;

  explicit TileRule(const TileGrid& grid) : area_(grid.area() << 16), scale_(65535. / area_) {
    limit_ = grid.clip_limit > 0 ? Count(min(grid.clip_limit * area_ / kBins, area_)) : area_;
  }

  GPUOPS_HD static int bin_of(uint16_t sample) { return sample / 16; }

  GPUOPS_HD static float look_up(const Entry* table, uint16_t sample) {
    const int bin = bin_of(sample);
    const float start = bin ? table[bin - 1] : 0;
    return start + product(table[bin] - start, float(2 * (sample % 16) + 1) / 32);
  }

  GPUOPS_HD Count clip(uint32_t count) const { return min(Count(count) << 16, limit_); }

  GPUOPS_HD Entry entry(int bin, Count through, Count total) const {
    return float(double(through + (area_ - total) * (bin + 1) / kBins) * scale_);
  }

 private:
  Count area_, limit_;
  double scale_;
};

// Bytes blend in integers. This is the second of the two directions.
GPUOPS_HD uint32_t blend_to_top_byte(uint32_t first, uint32_t second, uint32_t weight) {
  return first * (kBlendOne - weight) + second * weight + (1 << 23);
}

// Blends the tables, [plane][tile][bin], of the four tiles around each sample.
template <class T>
struct BlendTiles {
  using Rule = TileRule<T>;
  Images images;
  TileGrid grid;
  const typename Rule::Entry* tables;

  GPUOPS_HD auto operator()(int64_t row) const {
    const uint32_t channels = images.pixel_stride();
    const T* samples = images.as<T>() + row * images.row_length();
    const TileAxis across = grid.across;
    const int y = grid.down.locate(row % images.height);
    const int64_t per_row = across.tiles * Rule::kBins, per_plane = per_row * grid.down.tiles;
    const auto* first = tables + row / images.height * channels * per_plane;
    const auto* above = first + grid.down.first_tile(y >> kBlendBits) * per_row;
    const auto* below = first + grid.down.second_tile(y >> kBlendBits) * per_row;
    return [=](uint32_t i) {
      const uint32_t column = channels == 1 ? i : i / channels;
      const int x = across.locate(column);
      const auto mix = [](float a, float b, int at) {
        return a + product(b - a, float(at % kBlendOne) / kBlendOne);
      };
      const auto down = [&](int tile) {
        const int64_t table = (i - column * channels) * per_plane + tile * Rule::kBins;
        return mix(Rule::look_up(above + table, samples[i]), Rule::look_up(below + table, samples[i]), y);
      };
      const float left = down(across.first_tile(x >> kBlendBits)),
                  right = down(across.second_tile(x >> kBlendBits));
      if constexpr (sizeof(T) == 1) {  // Both are exact.
        return T(blend_to_top_byte(int(left * kBlendOne), int(right * kBlendOne), x % kBlendOne) >> 24);
      } else {
        return to_sample<T>(mix(left, right, x));
      }
    };
  }
};

// Of integers.
void clahe(Context&, const Images&, const TileGrid&, void* equalized);

}  // namespace gpuops::image
