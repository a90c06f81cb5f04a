// What the probes of sliding windows share.
#pragma once

#include "probes.h"

namespace probes {

// A statistic of a window: how many pairs of its elements have one code, above how many have the code
// `counted`.
struct Pairs {
  using Result = int64_t;
  uint32_t counted;

  GPUOPS_HD int step(int count) const { return count; }

  template <class CountOf>
  GPUOPS_HD int64_t result(int64_t sum, CountOf count_of) const {
    return sum << 16 | count_of(counted);
  }
};

}  // namespace probes
