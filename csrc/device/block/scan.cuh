// A scan across a block, with any operator of core/binary_ops.h.
//
// Each warp scans its own values and stores their total. After a barrier, each warp scans those totals for
// itself, which costs less than a second barrier.
#pragma once

#include "device/warp/reduce.cuh"
#include "device/warp/scan.cuh"

namespace gpuops {

// The value for kThreads where the size of the block is known only at run time.
constexpr int kAnyThreads = 0;

// All threads of the block call this together. The caller must pass a barrier before it scans again, so that
// no warp overwrites a total that another has yet to read.
template <int kThreads, class Op = Add, class T>
__device__ __forceinline__ Prefix<T> block_scan_unguarded(T value) {
  const int warps = kThreads ? kThreads / kWarpSize : warp_count();
  __shared__ T warp_totals[kThreads ? kThreads / kWarpSize : kWarpSize];
  const Prefix<T> in_warp = warp_scan<Op>(value);
  if (lane_index() == 0) warp_totals[warp_index()] = in_warp.total;
  __syncthreads();
  const T of_warp = lane_index() < warps ? warp_totals[lane_index()] : Op::template identity<T>();
#if __CUDA_ARCH__ >= 800
  // Each of these two sums is one instruction.
  if constexpr (std::is_same_v<Op, Add> && std::is_integral_v<T> && sizeof(T) == 4)
    return {in_warp.before + warp_sum(lane_index() < warp_index() ? of_warp : 0), warp_sum(of_warp)};
#endif
  const Prefix<T> of_warps = warp_scan<Op>(of_warp);
  return {Op{}(shuffle(of_warps.before, warp_index()), in_warp.before), of_warps.total};
}

// The same with that barrier, so that the block may scan again at once.
template <int kThreads, class Op = Add, class T>
__device__ __forceinline__ Prefix<T> block_scan(T value) {
  const Prefix<T> prefix = block_scan_unguarded<kThreads, Op>(value);
  __syncthreads();
  return prefix;
}

}  // namespace gpuops
