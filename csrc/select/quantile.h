// The arithmetic of quantiles, which is numpy's on both backends: from q to ranks, and from the values at
// those ranks to the result.
#pragma once

#include "core/range.h"
#include "core/search.h"
#include "select/api.h"

namespace gpuops::select {

GPUOPS_HD double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;  // The host compiler runs with -ffp-contract=off.
#endif
}

GPUOPS_HD bool is_valid_quantile(double q) { return q >= 0 && q <= 1; }

// A quantile lies `fraction` of the way from the value at `rank` to the next.
struct QuantilePosition {
  int64_t rank;
  double fraction;

  // There must be at least one value, and `q` must be valid.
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
    // A step is not finite if a neighbour is infinite, or if the difference overflows.
    if (!is_finite(step)) return unfused_product(value, 1 - fraction) + unfused_product(next, fraction);
    return fraction < 0.5 ? value + unfused_product(step, fraction)
                          : next - unfused_product(step, 1 - fraction);
  }
};

// Rounds towards zero, and sets the last bit if that was inexact. Rounding the result to a 16-bit float then
// gives the same as rounding the double directly.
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

// Fills in the results of `task` for quantile `which` of one row.
GPUOPS_HD void write_neighbours(const Neighbours& task, int64_t row, int64_t which) {
  const int64_t length = task.length, start = row * length;
  const auto is_number = [&](int64_t rank) {
    const double value = read_as<double>(task.dtype, task.sorted, start + rank);
    return value == value;
  };
  // Most rows have no NaN, which their last element shows.
  const int64_t count = is_number(length - 1) ? length : binary_search(length - 1, is_number);
  const double level = task.q.at<double>(which);
  // As in torch, the last NaN of a row stands for each of its quantiles.
  const bool is_nan = count < length && !task.ignores_nan;
  const bool is_defined = is_valid_quantile(level) && (count > 0 || is_nan);
  QuantilePosition position{length - 1, 0};
  if (is_defined && !is_nan) position = QuantilePosition::of(level, count, task.interpolation);
  const bool moves_with_q = task.interpolation == Interpolation::kLinear && position.needs_next();

  const int64_t lower = row * 2 * task.q.count + which, upper = lower + task.q.count;
  task.positions[lower] = task.order[start + position.rank];
  task.positions[upper] = task.order[start + position.rank + position.needs_next()];
  task.weights[lower] = is_defined - position.fraction;
  task.weights[upper] = position.fraction;
  task.slopes[lower] = moves_with_q ? 1 - count : 0;
  task.slopes[upper] = moves_with_q ? count - 1 : 0;
}

}  // namespace gpuops::select
