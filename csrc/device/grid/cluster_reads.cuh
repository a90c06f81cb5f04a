// A quicker barrier for a cluster whose blocks write only their own shared memory, and read each other's.
//
// The barrier of cluster.cuh first waits until the thread's writes are visible to the whole GPU. This one
// orders only the writes to the block's own shared memory. Toolkits before CUDA 12.8 lack that fence.
#pragma once

#include "device/grid/cluster.cuh"

namespace gpuops {

// This takes the place of arrive_in_cluster, and await_cluster follows it.
__device__ __forceinline__ void offer_shared_to_cluster() {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::
                   : "memory");
#else
  arrive_in_cluster();
#endif
}

}  // namespace gpuops
