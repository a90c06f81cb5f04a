// Operations on the bits of a word, for code that runs on a GPU too.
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

// The top bit of each byte says whether that byte is nonzero.
GPUOPS_HD uint32_t nonzero_bytes(uint32_t word) {
  return (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
}

// Moves the top bit of each byte into the top four bits of the word, by shifts of 21, 14, 7 and 0. The other
// bits of `word` must be 0.
GPUOPS_HD uint32_t top_bits_lined_up(uint32_t word) { return word * 0x00204081; }

}  // namespace gpuops
