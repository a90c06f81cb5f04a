// Running sums and reductions across a block. All threads call these together, and may call them again at
// once.
#pragma once

#include "device/warp.cuh"

namespace gpuops {

// For kThreads, where the size of the block is known only at run time.
constexpr int kAnyThreads = 0;

template <int kThreads, class T>
__device__ __forceinline__ Prefix<T> block_prefix(T value) {
  const int warps = kThreads ? kThreads / kWarpSize : warp_count();
  __shared__ T warp_totals[kThreads ? kThreads / kWarpSize : kWarpSize];
  const Prefix<T> in_warp = warp_prefix(value);
  if (lane_index() == 0) warp_totals[warp_index()] = in_warp.total;
  __syncthreads();
  const Prefix<T> of_warps = warp_prefix(lane_index() < warps ? warp_totals[lane_index()] : T{});
  const Prefix<T> prefix{shuffle(of_warps.before, warp_index()) + in_warp.before, of_warps.total};
  __syncthreads();
  return prefix;
}

// `across_warp(value)` reduces a warp's values, and `neutral` changes no result. Every thread gets the
// result.
template <class T, class AcrossWarp>
__device__ __forceinline__ T block_reduce(T value, T neutral, AcrossWarp across_warp) {
  __shared__ T of_warps[kWarpSize];
  value = across_warp(value);
  if (lane_index() == 0) of_warps[warp_index()] = value;
  __syncthreads();
  value = across_warp(lane_index() < warp_count() ? of_warps[lane_index()] : neutral);
  __syncthreads();
  return value;
}

}  // namespace gpuops
