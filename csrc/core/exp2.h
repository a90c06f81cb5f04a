// Powers of two as integers, for exponentials that are summed in fixed point.
#pragma once

#include <initializer_list>

#include "core/common.h"

namespace gpuops {

// Returns 2^exponent, truncated, for an exponent of at most 62. The relative error is about 2e-7.
GPUOPS_HD uint64_t whole_power_of_two(float exponent) {
#ifdef __CUDA_ARCH__
  // exp2f would spend three more instructions on subnormal results, which truncate to 0 anyway.
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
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
