// Sums of a search's results across a warp. All lanes call them together, and all get the sum.
//
// Every warp of a team makes a dozen of them for each row. They are therefore made of reductions of 32-bit
// integers, which take one instruction from sm_80 on, where shuffles would take ten.
#pragma once

#include "device/warp/reduce.cuh"
#include "sampling/search.h"

namespace gpuops::sampling {

// Each third of the bits has space for the carries of 32 lanes.
__device__ __forceinline__ uint64_t total_of_warp(uint64_t weight) {
  constexpr uint32_t kBits = 22, kMask = (1 << kBits) - 1;
  const auto sum_from = [&](int shift) {
    return uint64_t(warp_sum(uint32_t(weight >> shift) & kMask)) << shift;
  };
  return sum_from(0) + sum_from(kBits) + sum_from(2 * kBits);
}

// NaNs are greatest in this order.
template <class Logit>
__device__ __forceinline__ Interval<Logit> total_of_warp(Interval<Logit> extent) {
  using Bits = Unsigned<sizeof(Logit)>;
  const ReversibleOrder<Bits> order(kDTypeOf<Logit>);
  return {bit_cast<Logit>(order.bits_of(warp_min(order(bit_cast<Bits>(extent.low))))),
          bit_cast<Logit>(order.bits_of(warp_max(order(bit_cast<Bits>(extent.high)))))};
}

template <class Logit>
__device__ __forceinline__ Survey<Logit> total_of_warp(const Survey<Logit>& survey) {
  return {total_of_warp(survey.above), total_of_warp(survey.within), total_of_warp(survey.total),
          total_of_warp(survey.extent), warp_sum(min(survey.candidates, survey.kMostCounted))};
}

}  // namespace gpuops::sampling
