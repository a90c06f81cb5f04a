// A thread's position in its warp and grid, and shuffles among the 32 lanes of a warp. All lanes of the warp
// must call a shuffle together.
#pragma once

#include "device/ptx.cuh"

namespace gpuops {

constexpr int kWarpSize = 32;
constexpr uint32_t kAllLanes = 0xffffffff;

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarpSize; }
__device__ __forceinline__ int warp_index() { return threadIdx.x / kWarpSize; }
// The same, in a way that lets the compiler see that all lanes agree.
__device__ __forceinline__ int uniform_warp_index() { return __shfl_sync(kAllLanes, warp_index(), 0); }
__device__ __forceinline__ int warp_count() { return blockDim.x / kWarpSize; }
__device__ __forceinline__ uint32_t lanes_below() { return (1u << lane_index()) - 1; }

__device__ __forceinline__ int64_t grid_thread_index() {
  return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ int64_t grid_thread_count() { return int64_t(gridDim.x) * blockDim.x; }

namespace detail {

template <class T, class Move>
__device__ __forceinline__ T move_words(T value, Move move) {
  auto words = bit_cast<Vec<uint32_t, sizeof(T) / 4>>(value);
#pragma unroll
  for (int i = 0; i < words.kSize; ++i) words[i] = move(words[i]);
  return bit_cast<T>(words);
}

}  // namespace detail

// Shuffles of any type made of whole words. `width` splits the warp into groups that work side by side.
template <class T>
__device__ __forceinline__ T shuffle(T value, int lane, int width = kWarpSize) {
  return detail::move_words(value, [=](uint32_t word) { return __shfl_sync(kAllLanes, word, lane, width); });
}

template <class T>
__device__ __forceinline__ T shuffle_up(T value, int distance, int width = kWarpSize) {
  return detail::move_words(value,
                            [=](uint32_t word) { return __shfl_up_sync(kAllLanes, word, distance, width); });
}

template <class T>
__device__ __forceinline__ T shuffle_xor(T value, int bits) {
  return detail::move_words(value, [=](uint32_t word) { return __shfl_xor_sync(kAllLanes, word, bits); });
}

}  // namespace gpuops
