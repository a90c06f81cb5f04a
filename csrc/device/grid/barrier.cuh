// A barrier at which blocks of one launch wait for each other. What any of their threads wrote before it, all
// of them can read after it. It takes about half as long as a second launch.
//
// A waiting block keeps its multiprocessor. If it waited for a block that had not started, that block might
// never get one, and the kernel would hang. Three rules prevent that:
//
// 1. The launch is cooperative (LaunchShape::is_cooperative). CUDA then starts all of its blocks together,
//    however much of the GPU other streams hold, or refuses the launch with an error.
// 2. The grid has at most current_device().multiprocessors blocks. Any kernel that can run at all can run one
//    block on each multiprocessor of its stream, so CUDA has no reason to refuse.
// 3. All threads of the blocks that meet pass the same number of barriers. So a branch around a barrier may
//    depend only on what they all know, such as a word that was written before the last barrier.
//
// Every block that is waited for is therefore running, and nothing keeps it from the barrier.
//
// A kernel that has no cleared memory at hand takes builtin_barrier.cuh instead. One whose blocks wait only
// for earlier tiles needs no barrier and none of these rules: see tile_pipeline.cuh.
#pragma once

#include "device/ptx.cuh"

namespace gpuops {

// Joins a group of `blocks` blocks: the whole grid, or a part of it that goes its own way. The group has one
// counter `arrivals` in global memory, which is 0 at the launch. `passed` counts this block's barriers from
// 0. Only thread 0 touches it, so it may be in a register or in shared memory.
//
// The counter is never reset. No block leaves its n-th barrier before the counter reaches n * blocks, so no
// block can add to it for the next barrier before then. That product must stay below 2^32.
__device__ __forceinline__ void sync_blocks(uint32_t* arrivals, uint32_t blocks, uint32_t& passed) {
  __syncthreads();
  if (threadIdx.x == 0) {
    const uint32_t all_arrived = ++passed * blocks;
    __threadfence();  // Other blocks must see this block's writes before they see its arrival.
    atomicAdd(arrivals, 1);
    while (load_relaxed(arrivals) < all_arrived) continue;
    __threadfence();  // This block's later reads must not find stale lines in its L1 cache.
  }
  __syncthreads();
}

}  // namespace gpuops
