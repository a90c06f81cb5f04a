// Softmax masses in fixed point, on both backends. Integers add up alike in any order, so neither the batch
// nor the run can change which tokens top-p keeps.
//
// A token's mass is exp(logit - greatest) times a power of two, cut to an integer. That power is as large as
// lets the row's sum fit 62 bits, and each token then loses less than one unit.
//
// If the greatest logit is not finite, the tokens that tie with it have the mass 1, and all others have none.
// For an infinity, that is the limit of the softmax.
#pragma once

#include <cmath>

#include "core/common.h"

namespace gpuops::select {

GPUOPS_HD int significant_bits(uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(value);
#else
  return value ? 64 - __builtin_clzll(value) : 0;
#endif
}

struct MassScale {
  int bits;  // The greatest logit has the mass 2^bits.

  // For any row of `length`: all its tokens may be as great as the greatest.
  GPUOPS_HD static MassScale for_length(int64_t length) { return {62 - significant_bits(length)}; }

  // Whether all that the tokens lose is under 2^-20 of the greatest's mass. Longer rows sum twice.
  GPUOPS_HD static bool is_fine_enough_for(int64_t length) { return length < 1 << 21; }

  // The finest scale for a row whose masses have summed to `total` at this one.
  GPUOPS_HD MassScale refined(uint64_t total, int64_t length) const {
    return {bits + max(62 - significant_bits(total + length), 0)};
  }

  GPUOPS_HD float unit() const { return bit_cast<float>(uint32_t(127 + bits) << 23); }
};

// The mass that the kept tokens must reach, of a `total` above 0, for a `p` below 1. It is never 0.
GPUOPS_HD uint64_t mass_to_reach(double p, uint64_t total) {
  return p > 0 ? clamp(uint64_t(ceil(p * double(total))), 1, total) : 1;
}

}  // namespace gpuops::select
