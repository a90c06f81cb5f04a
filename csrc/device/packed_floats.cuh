// Compares the floats in two words: one float32 in each, or two 16-bit floats at once.
//
// Subnormals count at their true values even under --use_fast_math, and NaN is never less or greater.
#pragma once

#include "core/dtype.h"

namespace gpuops {

// Sets `bit` in `mask` if a < b. For 16-bit floats that is of the lower halves, and the upper halves set the
// bit 16 places higher.
template <class Float>
__device__ __forceinline__ void mark_if_less(uint32_t a, uint32_t b, uint32_t& mask, uint32_t bit) {
  uint32_t halves = 0;
  if constexpr (std::is_same_v<Float, float>) {
    asm("{ .reg .pred p; setp.lt.f32 p, %1, %2; @p add.u32 %0, %0, %3; }"
        : "+r"(mask)
        : "f"(bit_cast<float>(a)), "f"(bit_cast<float>(b)), "r"(bit));
  } else if constexpr (std::is_same_v<Float, Float16>) {
    asm("set.lt.u32.f16x2 %0, %1, %2;" : "=r"(halves) : "r"(a), "r"(b));
  } else {
#if __CUDA_ARCH__ >= 900
    asm("set.lt.u32.bf16x2 %0, %1, %2;" : "=r"(halves) : "r"(a), "r"(b));
#else
    mark_if_less<float>(a << 16, b << 16, mask, bit);
    mark_if_less<float>(a & 0xffff0000, b & 0xffff0000, mask, bit << 16);
#endif
  }
  mask |= halves & bit * 0x10001;
}

}  // namespace gpuops
