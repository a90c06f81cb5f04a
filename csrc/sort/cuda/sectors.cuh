// A store to part of a 32-byte sector that is not in L2 is slow, even if another store is about to fill the
// rest. So where output starts anywhere, these line a warp's stores up with the sectors. Kernels that are
// bound by their instructions, and those that write one long run after another, were measured to gain little.
//
// Positions count from the start of an allocation.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops::sort {

constexpr int kSectorBytes = 32;

template <class T>
constexpr int kInSector = kSectorBytes / sizeof(T);

// A thread's first item of those that a block writes from `position` on, kThreads at a time.
template <int kThreads>
__device__ __forceinline__ uint32_t aligned_thread(int64_t position) {
  static_assert(kThreads % kWarpSize == 0);
  return (threadIdx.x + kThreads - uint32_t(position) % kWarpSize) % kThreads;
}

}  // namespace gpuops::sort
