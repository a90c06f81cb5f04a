// Copies from shared to global memory, a run for each thread. Runs start and end on 16-byte boundaries.
//
// From sm_90 on a copy engine does the work while the block goes on. Before that, a warp takes its lanes'
// runs in turn.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops {

// The barrier between writing shared memory and copying it out.
__device__ __forceinline__ void sync_before_bulk_copies() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
}

// All lanes of a warp call this together. `bytes` may be 0.
__device__ __forceinline__ void start_bulk_copy(void* global, const void* shared, uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
  if (bytes == 0) return;
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(global),
      "r"(shared_address(shared)), "r"(bytes)
      : "memory");
#else
  using Moved = Unit<kVectorBytes>;
  for (uint32_t lanes = __ballot_sync(kAllLanes, bytes > 0); lanes; lanes &= lanes - 1) {
    const int lane = __ffs(lanes) - 1, units = shuffle(bytes, lane) / kVectorBytes;
    const auto* from = static_cast<const Moved*>(shuffle(shared, lane));
    auto* to = static_cast<Moved*>(shuffle(global, lane));
    for (int i = lane_index(); i < units; i += kWarpSize) to[i] = from[i];
  }
#endif
}

// Waits until this thread's copies have read their runs, which may then be overwritten.
__device__ __forceinline__ void await_bulk_copies() {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
}

}  // namespace gpuops
