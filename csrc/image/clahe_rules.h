// The rules by which CLAHE bins samples, clips a tile's histogram, and makes a table of it.
//
// A rule has three parts, since each knows more than the one before:
//   the rule itself            the length of a table, and the number of counters that a tile needs
//   rule.for_plane(plane)      the bin of a sample, and the result from the tables around it
//   ....for_tile(count_of)     the clipping, and the table's entries. `entry` takes the clipped counts of the
//                              bins up to and including its own, and of all bins.
#pragma once

#include "image/clahe_grid.h"
#include "image/scale.h"

namespace gpuops::image {

// OpenCV's rule, for bytes with a bin each: what is clipped off is redistributed in whole counts.
class ByteRule {
 public:
  using Count = uint32_t;
  using Entry = uint8_t;
  static constexpr int kBins = 256, kMaxCounters = kBins;

  GPUOPS_HD ByteRule(Count area, double clip_limit) : area_(area), scale_(255.f / area_) {
    limit_ = clip_limit > 0 ? Count(clamp(clip_limit * area_ / kBins, 1, area_)) : area_;
  }

  GPUOPS_HD static constexpr int bins() { return kBins; }
  GPUOPS_HD static constexpr int counters() { return kBins; }
  GPUOPS_HD ByteRule for_plane(int64_t) const { return *this; }

  GPUOPS_HD static BinPosition locate(uint32_t level) { return {int(level), 1}; }
  GPUOPS_HD static int counter_of(uint32_t level) { return level; }
  GPUOPS_HD static float look_up(const Entry* tables, int first, BinPosition binned_at) {
    return tables[first + binned_at.bin];
  }

  // `left` and `right` are blends of bytes, and so are exact.
  GPUOPS_HD static uint8_t result(uint8_t, float left, float right, int x) {
    return blend_to_top_byte(int(left * kBlendOne), int(right * kBlendOne), x % kBlendOne) >> 24;
  }

  template <class CountOf>
  GPUOPS_HD ByteRule for_tile(CountOf) const {
    return *this;
  }

  GPUOPS_HD Count clip(uint32_t count) const { return min(count, limit_); }

  GPUOPS_HD Entry entry(int bin, Count through, Count total) const {
    const Count excess = area_ - total, each = excess / kBins, rest = excess % kBins;
    const Count remainders = rest ? min(bin / (kBins / rest) + 1, rest) : 0;
    return to_sample<uint8_t>(product(float(through + each * (bin + 1) + remainders), scale_));
  }

 private:
  Count area_, limit_;
  float scale_;
};

// One tile under the ScaledRule. Counts have 16 fraction bits, since a tile may have too few pixels for whole
// counts to be redistributed evenly.
class ScaledTile {
 public:
  using Count = uint64_t;

  // Entries run from 0 to `top`.
  GPUOPS_HD ScaledTile(uint32_t pixels, double clip_limit, int bins, int top, bool is_bytes)
      : bytes_(pixels, clip_limit),
        is_bytes_(is_bytes),
        area_(Count(pixels) << 16),
        limit_(clip_limit > 0 ? Count(min(clip_limit * area_ / bins, area_)) : area_),
        bin_share_(1. / (bins - 1)),
        scale_(double(top) / area_) {}

  GPUOPS_HD Count clip(uint32_t count) const {
    return is_bytes_ ? bytes_.clip(count) : min(Count(count) << 16, limit_);
  }

  // What is clipped off is redistributed in proportion to the bins' widths.
  GPUOPS_HD float entry(int bin, Count through, Count total) const {
    if (is_bytes_) return bytes_.entry(bin, through, total);
    return float(double(through + Count(double(area_ - total) * (bin * bin_share_))) * scale_);
  }

 private:
  ByteRule bytes_;
  bool is_bytes_;
  Count area_, limit_;
  double bin_share_, scale_;
};

// One plane under the ScaledRule. Bin 0 is black alone, and bin b ends at b / (bins - 1) of the way to white,
// as a byte's do. A straight line runs through the samples of each bin, so that they stay apart.
template <class T>
class ScaledPlane {
 public:
  using R = Real<T>;
  static constexpr bool kIsInteger = std::is_integral_v<T>;

  // NaN is counted in an extra counter, after the `table_length` bins.
  GPUOPS_HD ScaledPlane(const Scale& scale, int table_length, uint32_t area, double clip_limit)
      : levels_(scale.byte_step, scale.is_whole),
        tones_(scale.tones),
        least_(R(scale.bounds.low)),
        greatest_(R(scale.bounds.high)),
        is_whole_(scale.is_whole),
        nan_counter_(table_length),
        area_(area),
        clip_limit_(clip_limit) {
    const R span = max(tones_.high() - tones_.low(), 1);
    bins_ = is_whole_ && !levels_ ? int(min(span + 1, table_length)) : table_length;
    top_ = kIsInteger ? int(span) : 1;
    inverse_top_ = 1.f / top_;
  }

  // NaN gets the first bin.
  GPUOPS_HD BinPosition locate(R sample) const {
    if (levels_) return {levels_.nearest(sample), 1};
    if constexpr (kIsInteger) {
      // Integers often lie on an edge, so the float quotient, which may be off by one, is corrected.
      const int level = int(clamp(sample, tones_.low(), tones_.high()) - tones_.low());
      const int step = level * (bins_ - 1) + top_ - 1, guess = int(product(float(step), inverse_top_));
      const int bin = guess + (step - guess * top_ >= top_) - (step < guess * top_);
      return {bin, product(float(step - bin * top_ + 1), inverse_top_)};
    } else {
      const R position = tones_.position(sample, bins_ - 1), end = std::ceil(position);
      return {int(end), float(position - (end - 1))};
    }
  }

  GPUOPS_HD int counter_of(R sample) const {
    const int bin = locate(sample).bin;
    return sample == sample ? bin : nan_counter_;
  }

  // The table starts at `tables[first]`.
  GPUOPS_HD static float look_up(const float* tables, int first, BinPosition binned_at) {
    const float before = tables[first + max(binned_at.bin - 1, 0)], start = binned_at.bin ? before : 0;
    return start + product(tables[first + binned_at.bin] - start, binned_at.fraction);
  }

  // NaN stays, and so does a flat image.
  GPUOPS_HD T result(R sample, float left, float right, int x) const {
    R value;
    if (levels_) {
      value = levels_.sample(ByteRule::result(0, left, right, x));
    } else if constexpr (kIsInteger) {
      value = to_sample<uint16_t>(blend(left, right, x)) + tones_.low();
    } else {
      value = tones_.at(blend(left, right, x));
    }
    const bool stays = (sample != sample) | (tones_.low() == tones_.high());
    return to_result<T>(stays ? clamp(sample, least_, greatest_) : value, is_whole_);
  }

  // A tile of nothing but NaN is taken for one whose pixels were all clipped off, which changes nothing.
  template <class CountOf>
  GPUOPS_HD ScaledTile for_tile(CountOf count_of) const {
    const uint32_t pixels = area_ - count_of(nan_counter_);
    return {pixels > 0 ? pixels : ByteRule::kBins, clip_limit_, bins_, top_, bool(levels_)};
  }

 private:
  ByteLevels<T> levels_;
  Interval<R> tones_;
  R least_, greatest_;
  bool is_whole_;
  int nan_counter_, bins_, top_;
  uint32_t area_;
  float inverse_top_;
  double clip_limit_;
};

// How the samples of a batch are binned. Without scales they are bytes, with a bin for each level.
struct Binning {
  int bins;
  const Scale* scales;

  int table_bytes() const { return bins * (scales ? sizeof(float) : sizeof(uint8_t)); }
};

// The rule for all other images, each between its own black and white. One that turns out to be an 8-bit
// picture gets the ByteRule's result.
template <class T>
struct ScaledRule {
  using Count = ScaledTile::Count;
  using Entry = float;
  static constexpr int kMaxCounters = kMaxTileBins + 1;

  Binning binning;
  uint32_t area;
  double clip_limit;

  GPUOPS_HD int bins() const { return binning.bins; }
  GPUOPS_HD int counters() const { return binning.bins + 1; }

  // All planes of an image are binned alike.
  GPUOPS_HD ScaledPlane<T> for_plane(int64_t plane) const {
    return {binning.scales[plane], binning.bins, area, clip_limit};
  }
};

}  // namespace gpuops::image
