// Running sums across a block.
#pragma once

#include "device/warp.cuh"

namespace gpuops {

// All threads call this together, and may call it again at once.
template <int kThreads, class T>
__device__ __forceinline__ Prefix<T> block_prefix(T value) {
  constexpr int kWarps = kThreads / kWarpSize;
  __shared__ T warp_totals[kWarps];
  const Prefix<T> in_warp = warp_prefix(value);
  if (lane_index() == 0) warp_totals[warp_index()] = in_warp.total;
  __syncthreads();
  const Prefix<T> of_warps = warp_prefix(lane_index() < kWarps ? warp_totals[lane_index()] : T{});
  const Prefix<T> prefix{shuffle(of_warps.before, warp_index()) + in_warp.before, of_warps.total};
  __syncthreads();
  return prefix;
}

}  // namespace gpuops
