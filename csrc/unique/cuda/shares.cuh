// How kernels that read all the keys divide them. Each block takes one contiguous share, a batch at a time.
#pragma once

#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "unique/cuda/tuning.cuh"

namespace gpuops::unique {

struct Shares {
  static constexpr int kThreads = 512, kBlocksPerMultiprocessor = 2;
  static constexpr int kBatch = 8;  // A thread has this many loads in flight.

  int64_t length;
  uint32_t per_block;  // Offsets and counts within a share fit 32 bits.

  explicit Shares(int64_t length) : length(length) {
    const int blocks = kBlocksPerMultiprocessor * current_device().multiprocessors;
    per_block = min(round_up(ceil_div(length, blocks), kThreads), 1 << 30);
  }

  LaunchShape shape(int shared_bytes = 0) const {
    return {ceil_div(length, per_block), kThreads, shared_bytes};
  }

  __device__ int64_t first() const { return int64_t(blockIdx.x) * per_block; }

  // Calls `visit(offset, look_up(load(position)))` for this thread's part of the block's share. All of a
  // batch's loads start before any look-up, and those before any visit. A warp stops early unless
  // `goes_on()`.
  template <class Load, class LookUp, class Visit, class GoesOn>
  __device__ __forceinline__ void for_each(Load load, LookUp look_up, Visit visit, GoesOn goes_on) const {
    const uint32_t size = min(length - first(), per_block);
    for (uint32_t offset = threadIdx.x; offset - lane_index() < size && goes_on();
         offset += kBatch * kThreads) {
      decltype(load(0)) loaded[kBatch];
      decltype(look_up(loaded[0])) found[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k) loaded[k] = load(first() + min(offset + k * kThreads, size - 1));
#pragma unroll
      for (int k = 0; k < kBatch; ++k) found[k] = look_up(loaded[k]);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (offset + k * kThreads < size) visit(offset + k * kThreads, found[k]);
        __syncwarp();  // Lanes that diverge in a visit would otherwise stay so, and load apart.
      }
    }
  }

  template <class Load, class LookUp, class Visit>
  __device__ __forceinline__ void for_each(Load load, LookUp look_up, Visit visit) const {
    for_each(load, look_up, visit, [] { return true; });
  }
};

#define GPUOPS_SHARES_KERNEL __global__ __launch_bounds__(Shares::kThreads, Shares::kBlocksPerMultiprocessor)

// Scattered stores are quicker if their target is in L2, and clearing it brings it there.
template <class T>
void ready_for_scatter(Context& context, T* data, int64_t count) {
  const int64_t bytes = count * sizeof(T);
  if (bytes >= tuning::kLeastClearedForScatter && bytes <= tuning::most_cleared_for_scatter())
    clear(context, data, count);
}

}  // namespace gpuops::unique
