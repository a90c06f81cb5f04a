// A thread-block cluster: up to 16 neighbouring blocks that run at once, and read each other's shared
// memory. Unlike barrier.cuh, it needs no cooperative launch and no cleared memory, and a grid may have any
// number of clusters. Set LaunchShape::cluster_blocks to at most largest_cluster<kernel>().
//
// Without that, and on GPUs before sm_90, each block is a cluster of one, and the same code holds.
//
// A block's shared memory exists only while the block runs. So the cluster must pass a barrier before the
// first access to another block, and a block must not end before a barrier that follows the last access to
// it.
#pragma once

#include "device/ptx.cuh"

namespace gpuops {

#if __CUDA_ARCH__ >= 900

__device__ __forceinline__ uint32_t cluster_size() { return __clusterSizeInBlocks(); }
__device__ __forceinline__ uint32_t cluster_rank() { return __clusterRelativeBlockRank(); }

// Returns the address of the same shared variable in the block of this rank.
template <class T>
__device__ __forceinline__ T* in_block(T* shared, uint32_t rank) {
  return static_cast<T*>(__cluster_map_shared_rank(shared, rank));
}

// These are the halves of a barrier. All threads of the cluster arrive in one of two ways, and then wait.
// Work between the halves hides the barrier's latency.
//
// After the first arrival, all blocks can read what the thread wrote to its own block's shared memory. CUDA's
// own arrival would wait until all its writes are visible to the whole GPU, but before 12.8 there is no
// other.
__device__ __forceinline__ void offer_shared_to_cluster() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::
                   : "memory");
#else
  __cluster_barrier_arrive();
#endif
}

// The second publishes no writes, and so needs no fence. It suits a thread that has only read other blocks.
__device__ __forceinline__ void arrive_after_reading() { __cluster_barrier_arrive_relaxed(); }
__device__ __forceinline__ void await_cluster() { __cluster_barrier_wait(); }

#else

__device__ __forceinline__ uint32_t cluster_size() { return 1; }
__device__ __forceinline__ uint32_t cluster_rank() { return 0; }

template <class T>
__device__ __forceinline__ T* in_block(T* shared, uint32_t) {
  return shared;
}

__device__ __forceinline__ void offer_shared_to_cluster() {}
__device__ __forceinline__ void arrive_after_reading() {}
__device__ __forceinline__ void await_cluster() { __syncthreads(); }

#endif

}  // namespace gpuops
