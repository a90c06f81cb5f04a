// Softmax masses in fixed point, on both backends. Integers add up alike in any order, so neither the batch
// nor the run can change which tokens top-p keeps.
//
// A token's mass is exp(logit - greatest) times a power of two, truncated to an integer. That power is as
// large as lets the row's sum fit 62 bits, and each token then loses less than one unit.
//
// If the greatest logit is not finite, the tokens that tie with it have the mass 1, and all others have none.
// For an infinity, that is the limit of the softmax.
#pragma once

#include <cmath>

#include "core/bits.h"
#include "core/key_order.h"

namespace gpuops::select {

// A token that is dropped gets this logit.
inline uint64_t minus_infinity_bits(DType dtype) {
  return infinity_bits(dtype) | uint64_t(1) << (8 * width_of(dtype) - 1);
}

struct MassScale {
  int bits;  // The greatest logit has the mass 2^bits.

  // Returns a scale that suits any row of this length, even one whose logits are all equal.
  GPUOPS_HD static MassScale for_length(int64_t length) { return {62 - bit_width(uint64_t(length))}; }

  // Says whether truncation loses under 2^-20 of the greatest logit's mass in all. A longer row is summed a
  // second time, at a refined scale.
  GPUOPS_HD static bool is_fine_enough_for(int64_t length) { return length < 1 << 21; }

  // Returns the finest scale for a row whose masses have summed to `total` at this one.
  GPUOPS_HD MassScale refined(uint64_t total, int64_t length) const {
    return {bits + max(62 - bit_width(total + length), 0)};
  }

  GPUOPS_HD float unit() const { return bit_cast<float>(uint32_t(127 + bits) << 23); }
};

// Returns the mass that the kept tokens must reach, which is never 0. `total` is above 0, and `p` is below 1.
GPUOPS_HD uint64_t mass_to_reach(double p, uint64_t total) {
  return p > 0 ? clamp(uint64_t(ceil(p * double(total))), 1, total) : 1;
}

}  // namespace gpuops::select
