// Powers of two and their inverse, in one instruction each. Subnormal numbers count as 0, which saves the
// three instructions with which exp2f and __log2f scale them.
#pragma once

#include <cuda_runtime.h>

namespace gpuops {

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

}  // namespace gpuops
