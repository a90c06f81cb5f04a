// Equalization of floats, which have too many levels for a counter each.
//
// The samples of a plane are counted in bins. A sample's rank is then estimated from the counts below its bin
// and from its position within the bin, so different samples stay apart. The estimate is exact for a sample
// that is alone in its bin, and otherwise lies among the ranks that the bin holds.
#pragma once

#include <bit>
#include <cfloat>

#include "image/equalize.h"
#include "image/scale.h"

namespace gpuops::image {

// A plane has 2^bits bins: about one for 16 pixels, so that the tables cost less than the pixels do.
inline int rank_bin_bits(const Images& images) {
  return clamp<int>(std::bit_width(uint64_t(images.pixels() / 16)), 10, 14);
}

// A sample's position is the sum of two 31-bit numbers that both rise with it. One is linear over the plane's
// range. The other follows its float32 bits, and so is logarithmic: it still spreads the samples over many
// bins when an outlier, such as a no-data value of -3e38, has stretched the range.
//
// The plane's greatest sample has the last bin to itself.
template <class R>
class RankBins {
 public:
  GPUOPS_HD RankBins(Range range, int bits)
      : range_(range),
        bits_(bits),
        least_key_(key_of(range_.low())),
        key_shift_(leading_zeros((key_of(range_.high()) - least_key_) | 1)) {}

  // NaN gets the first bin.
  GPUOPS_HD BinPosition locate(R sample) const {
    constexpr R kLinearLength = 0x1.fcp30;  // It leaves the last bins free.
    const R x = sample > range_.low() ? sample : range_.low();
    const uint32_t position =
        uint32_t(int(range_.position(x, kLinearLength))) + ((key_of(x) - least_key_) << key_shift_ >> 1);
    const bool is_greatest = x >= range_.high();
    return {is_greatest ? (1 << bits_) - 1 : int(position >> (32 - bits_)),
            is_greatest ? 0 : float(int(position << bits_ >> 8)) * 0x1p-24f};
  }

 private:
  // Differences of keys count the float32 values between two samples.
  GPUOPS_HD static uint32_t key_of(R x) {
    const uint32_t bits = bit_cast<uint32_t>(float(clamp<R>(x, -FLT_MAX, FLT_MAX)));
    return bits >> 31 ? 0x80000000 - bits : bits;
  }

  GPUOPS_HD static int leading_zeros(uint32_t word) {
#ifdef __CUDA_ARCH__
    return __clz(word);
#else
    return std::countl_zero(word);
#endif
  }

  Interval<R> range_;
  int bits_;
  uint32_t least_key_;
  int key_shift_;
};

// The rule for `map_samples` that finds each sample's bin. An 8-bit picture has one for each level. NaN gets
// a number past the last, and is not counted.
template <class T>
struct ToRankBins {
  const Scale* scales;
  int bits;

  template <class Apply>
  GPUOPS_HD void operator()(int64_t plane, Apply apply) const {
    using R = Real<T>;
    const auto apply_to_numbers = [&](auto bin_of) {
      apply([bin_of, no_bin = 1 << bits](R x, int64_t) {
        const int bin = bin_of(x);
        return uint16_t(x == x ? bin : no_bin);
      });
    };
    const Scale& scale = scales[plane];
    if (const ByteLevels<T> levels(scale.byte_step, scale.is_whole); levels)
      return apply_to_numbers([levels](R x) { return levels.nearest(x); });
    apply_to_numbers([bins = RankBins<R>(scale.plane, bits)](R x) { return bins.locate(x).bin; });
  }
};

// A plane's table has two floats for each bin: its least and its greatest rank, as shares of the greatest
// sample's. For an 8-bit picture the first is the bin's new level.
GPUOPS_HD void write_ranks(const Scale& scale, int bin, uint64_t below, uint64_t count,
                           uint64_t below_brightest, float* table) {
  if (scale.byte_step > 0) {
    if (bin <= UINT8_MAX) table[2 * bin] = equalized_level<uint8_t>(bin, below, below_brightest, UINT8_MAX);
    return;
  }
  const float greatest = float(max(below_brightest, 1));
  table[2 * bin] = float(below) / greatest;
  table[2 * bin + 1] = float(below + max(count, 1) - 1) / greatest;
}

// The rule for `map_samples` that gives each sample its result. NaN stays, and so does a flat plane.
template <class T>
struct FromRanks {
  const Scale* scales;
  int bits;
  const float* tables;

  template <class Apply>
  GPUOPS_HD void operator()(int64_t plane, Apply apply) const {
    using R = Real<T>;
    const Scale& scale = scales[plane];
    const auto apply_to_numbers = [&](auto value_of) {
      apply([value_of, is_whole = scale.is_whole](R x, int64_t) {
        const R value = value_of(x);
        return to_result<T>(x == x ? value : x, is_whole);
      });
    };
    const float* table = tables + (2 * plane << bits);
    if (const ByteLevels<T> levels(scale.byte_step, scale.is_whole); levels)
      return apply_to_numbers([=](R x) { return levels.sample(table[2 * levels.nearest(x)]); });
    if (R(scale.plane.low) == R(scale.plane.high)) {
      return apply_to_numbers([least = R(scale.bounds.low), greatest = R(scale.bounds.high)](R x) {
        return clamp(x, least, greatest);
      });
    }
    apply_to_numbers([table, bins = RankBins<R>(scale.plane, bits), tones = Interval<R>(scale.tones)](R x) {
      const BinPosition binned_at = bins.locate(x);
      const R first = table[2 * binned_at.bin], last = table[2 * binned_at.bin + 1];
      return tones.at(min(first + product(last - first, R(binned_at.fraction)), last));
    });
  }
};

// Calls `write_ranks` for each bin of each plane. `counts` has a histogram for each plane.
void make_rank_tables(Context&, int64_t planes, int bins, const Scale*, const int64_t* counts, float* tables);

}  // namespace gpuops::image
