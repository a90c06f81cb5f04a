// The `min` and `max` arguments of operators that bin their input.
#pragma once

#include "binding/call.h"
#include "core/range.h"

namespace gpuops {

// NaN stands for a bound that is found in the data. False and true get a bin each, however few there are.
inline Bounds default_bounds(DType dtype, int64_t bins) {
  if (width_of(dtype) > 1) return {NAN, NAN};
  if (dtype == DType::kInt8) return {-128, 128};
  return {0, dtype == DType::kBool ? min(double(bins), 256) : 256};
}

inline Bounds checked_bounds(const Call& call, DType dtype, std::optional<double> min,
                             std::optional<double> max, int64_t bins = 256) {
  call.require(is_finite(min.value_or(0)), "min must be finite, got ", min.value_or(0));
  call.require(is_finite(max.value_or(0)), "max must be finite, got ", max.value_or(0));
  const Bounds defaults =
      default_bounds(dtype, min > 1 ? 256 : bins);  // A min above true leaves no bools to part.
  const Bounds bounds{min.value_or(defaults.low), max.value_or(defaults.high)};
  call.require(!(bounds.low > bounds.high), "min must be at most max, got ", bounds.low, " and ",
               bounds.high);
  return bounds;
}

}  // namespace gpuops
