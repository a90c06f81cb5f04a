// Decides which samples stand for black and white in each image, for equalize and clahe.
//
// One pass surveys every plane. A second, over the surveys, gives every plane its Scale. Both stay on the
// device, so the host never waits, and an image's result does not depend on the rest of its batch.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

struct Scale {
  Range bounds;      // The caller's `min` and `max`. One that was left out is infinite.
  Range plane;       // The plane's least and greatest finite samples, clamped to the bounds.
  Range tones;       // The image's black and white. They are equal if the image is flat.
  double byte_step;  // If the image is an 8-bit picture in a wider dtype, its level 1. Otherwise 0.
  bool is_whole;     // Results are rounded to integers.
};

// Zeroed memory is the survey of no samples.
struct Surveys {
  SharedExtremes* extremes;
  uint64_t* is_finer_than_bytes;  // It is nonzero if some sample lies between the levels of an 8-bit picture.
};

// Returns level 1 of an 8-bit picture in this dtype. uint16 repeats the byte, as PNG and TIFF do, and other
// integers shift it, as torchvision's `to_dtype` does.
inline double byte_step_of(DType dtype) {
  if (is_float(dtype)) return 1. / 255;
  return dtype == DType::kUInt16 ? 257 : std::ldexp(1., 8 * width_of(dtype) - is_signed_integer(dtype) - 8);
}

// What the dtype and the caller's arguments say about black and white.
struct ScaleRule {
  Range bounds;
  Range usual;        // The dtype's range, or [0, 1] for floats. Black is 0 unless a sample is negative.
  double least_span;  // An image whose samples span less, or leave the usual range, keeps its own range.
  double byte_step;   // Level 1 of an 8-bit picture in this dtype, or 0 if pictures are not looked for.
  bool is_whole;

  static ScaleRule of(const Tones& tones) {
    const Range usual = usual_range(tones.dtype);
    const bool may_be_bytes = (tones.black == 0 || tones.black == -kUnbounded) &&
                              (tones.white == usual.high || tones.white == kUnbounded);
    return {.bounds = {tones.black, tones.white},
            .usual = usual,
            .least_span = 0,
            .byte_step = may_be_bytes ? byte_step_of(tones.dtype) : 0,
            .is_whole = !is_float(tones.dtype)};
  }

  // Writes the scales of one image, whose planes start at `first`.
  GPUOPS_HD void decide(const Surveys& surveys, int64_t first, int channels, Scale* scales) const {
    Extremes<double> seen;
    bool is_bytes = byte_step > 0;
    for (int64_t plane = first; plane < first + channels; ++plane) {
      const Range own = surveys.extremes[plane].range();
      const bool has_samples = surveys.extremes[plane].greatest != 0;
      scales[plane].plane = has_samples ? Range{bounded(own.low), bounded(own.high)} : Range{0, 0};
      if (has_samples) seen.merge({bounded(own.low), bounded(own.high)});
      is_bytes &= !surveys.is_finer_than_bytes[plane];
    }
    // Integers that are all 0 may be an empty slice of a scan, which must not take a byte's coarse steps.
    is_bytes &= is_whole ? seen.greatest > 0 : seen.greatest >= 0;
    if (seen.least > seen.greatest) seen.least = seen.greatest = bounded(0);

    const Range wide = with_bounds({seen.least < 0 ? usual.low : 0, usual.high});
    const bool fits = wide.low <= seen.least && seen.greatest <= wide.high;
    const Range tones = is_bytes || (fits && seen.greatest - seen.least >= least_span)
                            ? wide
                            : with_bounds({seen.least, seen.greatest});
    for (int64_t plane = first; plane < first + channels; ++plane)
      scales[plane] = {bounds, scales[plane].plane, tones, is_bytes ? byte_step : 0, is_whole};
  }

 private:
  GPUOPS_HD double bounded(double sample) const { return clamp(sample, bounds.low, bounds.high); }

  GPUOPS_HD Range with_bounds(Range range) const {
    return {is_finite(bounds.low) ? bounds.low : range.low,
            is_finite(bounds.high) ? bounds.high : range.high};
  }
};

// The 256 samples that an 8-bit picture may have in the dtype T.
template <class T>
class ByteLevels {
 public:
  using R = Real<T>;

  GPUOPS_HD ByteLevels(double step, bool is_whole)
      : step_(R(step)), inverse_step_(step > 0 ? 1 / step_ : 0), is_whole_(is_whole) {}

  GPUOPS_HD explicit operator bool() const { return step_ > 0; }

  GPUOPS_HD int nearest(R sample) const {
    return int(min(sample > 0 ? product(sample, inverse_step_) + R(0.5) : 0, 255));
  }

  // int8 has only every other level.
  GPUOPS_HD R sample(R level) const {
    const R exact = product(level, step_);
    return std::is_same_v<T, double> && is_whole_ ? std::floor(exact) : exact;
  }

  // Dividing by 255 and multiplying by its inverse round differently, and either may be done in float32.
  GPUOPS_HD bool is_between_levels(R x) const {
    const R tolerance = is_whole_ ? 0 : product(x, R(0x1p-22));
    return is_finite(x) & (std::abs(x - R(T(sample(nearest(x))))) > tolerance);
  }

 private:
  R step_, inverse_step_;
  bool is_whole_;
};

// A Range in the precision of the samples. Its arithmetic does not overflow, however wide it is.
template <class R>
class Interval {
 public:
  GPUOPS_HD explicit Interval(Range range) : low_(narrowed(range.low)), high_(narrowed(range.high)) {
    const bool is_huge = high_ - low_ > std::numeric_limits<R>::max() * R(0x1p-32);
    shrink_ = is_huge ? R(0x1p-34) : 1;
    grow_ = is_huge ? R(0x1p34) : 1;
    span_ = high_ * shrink_ - low_ * shrink_;
  }

  GPUOPS_HD R low() const { return low_; }
  GPUOPS_HD R high() const { return high_; }

  // Returns where `x` lies if the interval is laid over [0, length], for a length up to 2^31. NaN is at 0.
  GPUOPS_HD R position(R x, R length) const {
    const R unclamped = product(product(x, shrink_) - product(low_, shrink_), length) / span_;
    return unclamped > 0 ? min(unclamped, length) : 0;
  }

  // Returns the value that lies `share` of the way from low to high.
  GPUOPS_HD R at(R share) const {
    const R value = product(product(low_, shrink_) + product(share, span_), grow_);
    return share >= 1 ? high_ : clamp(value, low_, high_);
  }

 private:
  GPUOPS_HD static R narrowed(double x) {
    return R(clamp(x, -std::numeric_limits<R>::max(), std::numeric_limits<R>::max()));
  }

  R low_, high_, shrink_, grow_, span_;
};

// Integers that the kernels do not take are worked on as float64, so only that type may need rounding.
template <class T>
GPUOPS_HD T to_result(Real<T> value, bool is_whole) {
  if constexpr (std::is_same_v<T, double>) return is_whole ? std::rint(value) : value;
  return T(value);
}

// Returns a Scale for each plane. Only the samples that `mask` selects are looked at; it is planar, or null.
const Scale* find_scales(Context&, const Images&, const uint8_t* mask, const ScaleRule&);

}  // namespace gpuops::image
