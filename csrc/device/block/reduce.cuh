// A reduction across a block, with any operator of core/binary_ops.h.
//
// Each warp reduces its own values and stores the result. After a barrier, each warp reduces those results
// for itself, so that every thread has the answer.
#pragma once

#include "device/warp/reduce.cuh"

namespace gpuops {

// All threads of the block call this together, and may call it again at once. The elements of a Vec are each
// reduced by themselves.
template <class T, class Op>
__device__ __forceinline__ T block_reduce(T value, Op op) {
  __shared__ T of_warps[kWarpSize];
  value = warp_reduce(value, op);
  if (lane_index() == 0) of_warps[warp_index()] = value;
  __syncthreads();
  value = warp_reduce(lane_index() < warp_count() ? of_warps[lane_index()] : identity_of(op, value), op);
  __syncthreads();
  return value;
}

}  // namespace gpuops
