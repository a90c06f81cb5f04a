// The operator of a running logsumexp, which the CPU and the GPU share.
#pragma once

#include "core/binary_ops.h"

namespace gpuops::cumulative {

// The sum of some exponentials, as `exp(greatest) * (1 + rest)`. In this form nothing overflows, combining
// two sums takes one exponential and no logarithm, and terms that are tiny beside the greatest keep their
// digits.
template <class Value, class Rest = Value>
struct alignas(2 * sizeof(Rest)) LogSum {
  struct Nothing {};

  Value greatest;
  // Sums are copied as whole words, so no byte may be left uninitialised.
  [[no_unique_address]] std::conditional_t<sizeof(Value) < sizeof(Rest), Value, Nothing> padding;
  Rest rest;

  LogSum() = default;
  GPUOPS_HD constexpr LogSum(Value greatest, Rest rest) : greatest(greatest), padding{}, rest(rest) {}

  template <class Other>
  GPUOPS_HD explicit LogSum(LogSum<Value, Other> other) : LogSum(other.greatest, other.rest) {}
};

static_assert(sizeof(LogSum<float>) == 8);

// `Math::ratio(distance, Rest{})` is the backend's exp(-distance), as a Rest.
template <class Math>
struct LogAddExp {
  static constexpr bool kCommutes = true;

  template <class Sum>
  GPUOPS_HD static constexpr Sum identity() {
    return {Maximum::identity<decltype(Sum::greatest)>(), 0};
  }

  // If either `greatest` is NaN, so is the ratio, and `rest` passes that on.
  template <class Value, class Rest>
  GPUOPS_HD LogSum<Value, Rest> operator()(LogSum<Value, Rest> a, LogSum<Value, Rest> b) const {
    // The difference of two equal infinities would be NaN.
    const Rest ratio = Math::ratio(a.greatest == b.greatest ? 0 : std::abs(a.greatest - b.greatest), Rest{});
    const bool is_b_greater = a.greatest < b.greatest;
    const Rest of_lesser = is_b_greater ? a.rest : b.rest, of_greater = is_b_greater ? b.rest : a.rest;
    return {is_b_greater ? b.greatest : a.greatest, of_greater + (of_lesser * ratio + ratio)};
  }
};

}  // namespace gpuops::cumulative
