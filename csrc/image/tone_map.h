// The steps of tone mapping for one pixel. Every operation is spelt out, so that both backends put a pixel in
// the same bin.
#pragma once

#include "core/bin_rule.h"
#include "image/sample.h"

namespace gpuops::image {

// NaN stays. It makes the luminance NaN, and so its pixel lies in no bin.
GPUOPS_HD float radiance_of(float sample) { return sample <= 0 ? 0 : sample; }

GPUOPS_HD float luminance_of(float red, float green, float blue) {
  return product(0.2126f, red) + product(0.7152f, green) + product(0.0722f, blue);
}

// Returns log2(luminance + 1e-4). The base does not matter, since the bins span the image's own range.
GPUOPS_HD float brightness_of(float luminance) {
  constexpr int kSqrtHalf = 0x3f3504f3;
  const int bits = bit_cast<int>(luminance + 1e-4f), exponent = (bits - kSqrtHalf) >> 23;
  const float mantissa = bit_cast<float>(bits - (exponent << 23));
  // The series of 2 atanh(s) / ln 2, for |s| < 0.172.
  const float s = (mantissa - 1) / (mantissa + 1), square = product(s, s);
  float series = 0.41219858f + product(square, 0.32059890f);
  series = 0.57707802f + product(square, series);
  series = 0.96179669f + product(square, series);
  series = 2.88539008f + product(square, series);
  return is_finite(luminance) ? float(exponent) + product(s, series) : luminance;
}

GPUOPS_HD EvenBins<float> brightness_bins(const SharedExtremes& extremes, int bins) {
  const Range range = extremes.range();
  return {{range.low, range.low < range.high ? range.high : range.low + 1}, bins};
}

// Returns the new luminance of a bin that has `below` darker pixels, where the last bin has `below_last`.
GPUOPS_HD float curve_entry(const SharedExtremes& extremes, uint64_t below, uint64_t below_last) {
  const Range range = extremes.range();
  return range.low == range.high || below_last == 0 ? 0.5f : float(below) / float(below_last);
}

GPUOPS_HD float gain_of(float luminance, float wanted) {
  return luminance > 0 ? min(wanted / luminance, std::numeric_limits<float>::max()) : 0;
}

// An infinite luminance becomes white, and NaN stays.
GPUOPS_HD float mapped_sample(float radiance, float luminance, float gain) {
  return is_finite(luminance) ? min(radiance * gain, 1) : min(luminance, 1);
}

}  // namespace gpuops::image
