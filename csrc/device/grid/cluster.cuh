// A thread-block cluster: up to 16 neighbouring blocks that run at once, and reach each other's shared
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

// Returns the address of the same shared variable in the block of this rank. Loads, stores and atomics work.
template <class T>
__device__ __forceinline__ T* in_block(T* shared, uint32_t rank) {
  return static_cast<T*>(__cluster_map_shared_rank(shared, rank));
}

// These are the two halves of a barrier, which all threads of the cluster call in turn. What any thread wrote
// before it arrived, all can read after they have waited. Work between the two hides the barrier's latency.
__device__ __forceinline__ void arrive_in_cluster() { __cluster_barrier_arrive(); }
__device__ __forceinline__ void await_cluster() { __cluster_barrier_wait(); }

// This arrival publishes no writes, and so needs no fence. It suits a thread that has only read other blocks.
__device__ __forceinline__ void arrive_after_reading() { __cluster_barrier_arrive_relaxed(); }

#else

__device__ __forceinline__ uint32_t cluster_size() { return 1; }
__device__ __forceinline__ uint32_t cluster_rank() { return 0; }

template <class T>
__device__ __forceinline__ T* in_block(T* shared, uint32_t) {
  return shared;
}

__device__ __forceinline__ void arrive_in_cluster() {}
__device__ __forceinline__ void arrive_after_reading() {}
__device__ __forceinline__ void await_cluster() { __syncthreads(); }

#endif

// A block's own barrier is several times quicker, so a cluster of one takes that.
__device__ __forceinline__ void sync_cluster() {
  if (cluster_size() == 1) return __syncthreads();
  arrive_in_cluster();
  await_cluster();
}

}  // namespace gpuops
