// Rounds a result to the type in which it is stored.
#pragma once

#include "core/dtype.h"

namespace gpuops {

// `Out(value)`, but for the bits of a NaN. For bfloat16 it takes one instruction in place of five.
template <class Out, class Value>
__device__ __forceinline__ Out rounded_to(Value value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Out, BFloat16>) {
    Out rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(value));
    return rounded;
  }
#endif
  return Out(value);
}

}  // namespace gpuops
