// What <bit> offers, for code that runs on a GPU too.
#pragma once

#include "core/common.h"

namespace gpuops {

// The number of bits that `value` needs, which is 0 for 0.
GPUOPS_HD int bit_width(uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(value);
#else
  return value ? 64 - __builtin_clzll(value) : 0;
#endif
}

GPUOPS_HD int bit_width(unsigned __int128 value) {
  return value >> 64 ? 64 + bit_width(uint64_t(value >> 64)) : bit_width(uint64_t(value));
}

}  // namespace gpuops
