// Powers of two and their inverse, quicker and less exact than the standard library's.
#pragma once

#include <initializer_list>

#include "core/common.h"

namespace gpuops {

#ifdef __CUDACC__
// These two take one instruction each. Subnormal numbers count as 0, which saves the three instructions with
// which exp2f and __log2f scale them.

// The error is at most 2 units in the last place.
__device__ __forceinline__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The error is at most 2^-22, and is relative to the result where that exceeds 1.
__device__ __forceinline__ float quick_log2(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

// Returns 2^exponent, truncated, for sums in fixed point. The exponent is at most 62, and the relative error
// is about 2e-7.
GPUOPS_HD uint64_t whole_power_of_two(float exponent) {
#ifdef __CUDA_ARCH__
  return quick_exp2(exponent);
#else
  // std::exp2 and a conversion to 64 bits would both keep the caller's loop from being vectorised.
  constexpr float kWhole = 0x1.8p23f;
  exponent = max(exponent, -1.0f);
  const float rounded = exponent + kWhole, x = exponent - (rounded - kWhole);
  // Six terms of Taylor's series for 2^x are right to 2e-7 on [-1/2, 1/2].
  float series = 1.5403530e-4f;
  for (const float term : {1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f, 0.24022651f, 0.69314718f, 1.0f})
    series = series * x + term;
  const uint32_t power = bit_cast<uint32_t>(series) + (bit_cast<uint32_t>(rounded) << 23);
  return uint64_t(power << 8 | 1u << 31) << 31 >> uint64_t(127 + 62 - (power >> 23));
#endif
}

}  // namespace gpuops
