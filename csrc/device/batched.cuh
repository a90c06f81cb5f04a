// A strided loop that keeps several loads in flight.
//
// In a plain loop a thread waits for each load before it starts the next, because the compiler may not move a
// load above a store or a bounds check. Here a thread first loads a whole batch, and then uses it. A load
// past the end repeats the last one, and so needs no branch.
#pragma once

#include "core/common.h"

namespace gpuops {

// Calls `visit(i, load(i))` for each i of `first`, `first + stride` and so on that is below `end`.
template <int kBatch, class Load, class Visit>
__device__ __forceinline__ void for_each_batched(int first, int stride, int end, Load load, Visit visit) {
  for (; first < end; first += kBatch * stride) {
    decltype(load(first)) loaded[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) loaded[k] = load(min(first + k * stride, end - 1));
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (const int i = first + k * stride; i < end) visit(i, loaded[k]);
    }
  }
}

}  // namespace gpuops
