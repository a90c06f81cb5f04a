// Softmax masses in fixed point. Integers add up alike in any order, so neither the batch, the method nor the
// run can change which tokens are kept or drawn.
//
// A token's mass is exp((logit - greatest) / temperature) times a power of two, truncated to an integer. That
// power is as large as lets the sum fit 62 bits, and each token then loses less than one unit.
#pragma once

#include <numbers>

#include "core/exp2.h"
#include "sampling/logits.h"

namespace gpuops::sampling {

template <class Logit>
class Mass {
 public:
  // `greatest` is finite, and the scale suits any `tokens` logits, even if they all equal it.
  GPUOPS_HD Mass(Logit greatest, double temperature, int64_t tokens)
      : greatest_(greatest),
        octaves_per_unit_(clamp(std::numbers::log2e / temperature, std::numeric_limits<Logit>::min(),
                                std::numeric_limits<Logit>::max())),
        bits_(62 - bit_width(uint64_t(tokens))) {}

  // Says whether truncation loses under 2^-20 of the greatest logit's mass in all. More tokens are summed
  // once beforehand, to refine the scale.
  GPUOPS_HD static bool is_fine_enough_for(int64_t tokens) { return tokens < 1 << 21; }

  // Takes the finest scale for tokens whose masses have summed to `total` at the present one.
  GPUOPS_HD void refine(uint64_t total, int64_t tokens) { bits_ += max(62 - bit_width(total + tokens), 0); }

  GPUOPS_HD uint64_t operator()(Logit logit) const {
    return whole_power_of_two((logit - greatest_) * octaves_per_unit_ + bits_);
  }

  // No logit below this one has any mass.
  GPUOPS_HD Logit lightest() const { return greatest_ - (bits_ + 1) / octaves_per_unit_; }

 private:
  Logit greatest_, octaves_per_unit_;
  Logit bits_;  // The greatest logit has the mass 2^bits.
};

// Returns the least weight, from 1 to `total`, that reaches a share of it. The share is at most 1.
GPUOPS_HD uint64_t weight_reaching(double share, uint64_t total) {
  return share > 0 ? clamp(uint64_t(ceil(share * double(total))), 1, total) : 1;
}

// Returns the least weight that exceeds the share, but at most `total`. A share that is NaN counts as 0.
GPUOPS_HD uint64_t weight_exceeding(double share, uint64_t total) {
  return share > 0 ? min(uint64_t(min(share, 1) * double(total)) + 1, total) : 1;
}

}  // namespace gpuops::sampling
