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
  Prefix<T> prefix{in_warp.before, 0};
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    if (warp < warp_index()) prefix.before += warp_totals[warp];
    prefix.total += warp_totals[warp];
  }
  __syncthreads();
  return prefix;
}

}  // namespace gpuops
