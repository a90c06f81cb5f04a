// The two elements that each quantile lies between, which share its gradient.
#pragma once

#include "select/quantile.h"

namespace gpuops::select {

// The inputs are contiguous rows, sorted with their NaNs last. The results are [rows, 2, q.count], with the
// lower neighbours first. A quantile that no element went into gets weights of 0.
struct Neighbours {
  const void* sorted;
  const int64_t* order;
  DType dtype;
  int64_t rows, length;
  Numbers q;
  Interpolation interpolation;
  bool ignores_nan;
  int64_t* positions;
  double *weights, *slopes;  // A slope is the derivative of a weight by q.

  GPUOPS_HD void find(int64_t row, int64_t which) const {
    const int64_t count = count_numbers(row), first = row * 2 * q.count + which, second = first + q.count;
    const double level = q.at<double>(which);
    // As in torch, the last NaN of a row stands for each of its quantiles.
    const bool is_nan = count < length && !ignores_nan,
               is_defined = is_valid_quantile(level) && (count > 0 || is_nan);
    QuantilePosition position{length - 1, 0};
    if (is_defined && !is_nan) position = QuantilePosition::of(level, count, interpolation);
    const bool moves_with_q = interpolation == Interpolation::kLinear && position.needs_next();

    positions[first] = order[row * length + position.rank];
    positions[second] = order[row * length + position.rank + position.needs_next()];
    weights[first] = is_defined - position.fraction;
    weights[second] = position.fraction;
    slopes[first] = moves_with_q ? 1 - count : 0;
    slopes[second] = moves_with_q ? count - 1 : 0;
  }

 private:
  // Most rows have no NaN, so the search looks at the last element first.
  GPUOPS_HD int64_t count_numbers(int64_t row) const {
    int64_t low = 0, high = length;
    for (int64_t probe = length - 1; low < high; probe = low + (high - low) / 2) {
      const double value = read_as<double>(dtype, sorted, row * length + probe);
      value == value ? low = probe + 1 : high = probe;
    }
    return low;
  }
};

// There is at least one row, one element in it, and one q.
void find_neighbours(Context&, Neighbours);

}  // namespace gpuops::select
