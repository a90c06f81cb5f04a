// From q to ranks, and from the values at those ranks to a quantile: numpy's arithmetic, on both backends.
#pragma once

#include "core/range.h"
#include "select/select.h"

namespace gpuops::select {

GPUOPS_HD double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;  // By -ffp-contract=off.
#endif
}

GPUOPS_HD bool is_valid_quantile(double q) { return q >= 0 && q <= 1; }

// A quantile lies `fraction` of the way from the value at `rank` to the next.
struct QuantilePosition {
  int64_t rank;
  double fraction;

  // Among `count` values, of which there is at least one. `q` is valid.
  GPUOPS_HD static QuantilePosition of(double q, int64_t count, Interpolation interpolation) {
    const double position = unfused_product(q, double(count - 1)), below = floor(position);
    if (interpolation == Interpolation::kLinear) return {int64_t(below), position - below};
    if (interpolation == Interpolation::kMidpoint) return {int64_t(below), position > below ? 0.5 : 0};
    if (interpolation == Interpolation::kLower) return {int64_t(below), 0};
    return {int64_t(interpolation == Interpolation::kHigher ? ceil(position) : rint(position)), 0};
  }

  GPUOPS_HD bool needs_next() const { return fraction > 0; }

  // `next` is ignored unless it is needed.
  GPUOPS_HD double between(double value, double next) const {
    if (!needs_next() || value == next) return value;
    const double step = next - value;
    // An infinite neighbour, or a step that overflows.
    if (!is_finite(step)) return unfused_product(value, 1 - fraction) + unfused_product(next, fraction);
    return fraction < 0.5 ? value + unfused_product(step, fraction)
                          : next - unfused_product(step, 1 - fraction);
  }
};

// Towards zero, with the last bit set if that was inexact. Rounding this again is as good as rounding once.
GPUOPS_HD float rounded_to_odd(double value) {
  const float nearest = float(value);
  if (double(nearest) == value || value != value) return nearest;
  return bit_cast<float>((bit_cast<uint32_t>(nearest) - (fabs(double(nearest)) > fabs(value))) | 1);
}

// Zeros of both signs tie, and so do all NaNs, so the result has +0 and one NaN whichever were selected.
GPUOPS_HD void store_quantile(DType of_values, void* results, int64_t index, double quantile) {
  quantile = quantile == quantile ? quantile + 0 : std::numeric_limits<double>::quiet_NaN();
  const float odd = rounded_to_odd(quantile);
  if (of_values == DType::kFloat16) {
    static_cast<uint16_t*>(results)[index] = odd == odd ? Float16(odd).bits : 0x7e00;
  } else if (of_values == DType::kBFloat16) {
    static_cast<BFloat16*>(results)[index] = BFloat16(odd);
  } else if (of_values == DType::kFloat32) {
    static_cast<float*>(results)[index] =
        odd == odd ? float(quantile) : std::numeric_limits<float>::quiet_NaN();
  } else {
    static_cast<double*>(results)[index] = quantile;
  }
}

}  // namespace gpuops::select
