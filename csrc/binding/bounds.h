// The `min` and `max` arguments of operators that bin their input.
#pragma once

#include "binding/call.h"
#include "core/range.h"

namespace gpuops {

inline Bounds checked_bounds(const Call& call, DType dtype, std::optional<double> min,
                             std::optional<double> max) {
  call.require(is_finite(min.value_or(0)), "min must be finite, got ", min.value_or(0));
  call.require(is_finite(max.value_or(0)), "max must be finite, got ", max.value_or(0));
  Bounds defaults{NAN, NAN};
  if (width_of(dtype) == 1) defaults = dtype == DType::kInt8 ? Bounds{-128, 128} : Bounds{0, 256};
  const Bounds bounds{min.value_or(defaults.low), max.value_or(defaults.high)};
  call.require(!(bounds.low > bounds.high), "min must be at most max, got ", bounds.low, " and ",
               bounds.high);
  return bounds;
}

}  // namespace gpuops
