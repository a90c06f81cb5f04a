// Counting in a loop that does little else.
#pragma once

#include "core/common.h"

namespace gpuops {

// This is one predicated addition, where `count += holds` compiles to an addition and a predicated move.
__device__ __forceinline__ void count_if(bool holds, uint32_t& count, uint32_t amount = 1) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
      : "+r"(count)
      : "r"(uint32_t(holds)), "r"(amount));
}

__device__ __forceinline__ void count_if(bool holds, uint64_t& count) { count += holds; }

}  // namespace gpuops
