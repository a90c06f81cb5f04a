// Operations across the 32 lanes of a warp. All lanes must call them together.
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

// Every lane gets the result, combined in an order that never changes.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int bits = 1; bits < kWarpSize; bits *= 2) value = combine(value, shuffle_xor(value, bits));
  return value;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_integral_v<T> && sizeof(T) == 4) return __reduce_add_sync(kAllLanes, value);
#endif
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

// Of unsigned integers of any number of words. The hardware reduces a word at a time, from the top one down.
template <class T>
__device__ __forceinline__ T warp_least(T value) {
#if __CUDA_ARCH__ >= 800
  auto words = bit_cast<Vec<uint32_t, sizeof(T) / 4>>(value);
  bool is_least = true;
#pragma unroll
  for (int i = words.kSize - 1; i >= 0; --i) {
    const uint32_t least = __reduce_min_sync(kAllLanes, is_least ? words[i] : UINT32_MAX);
    is_least &= words[i] == least;
    words[i] = least;
  }
  return bit_cast<T>(words);
#else
  return warp_reduce(value, [](T a, T b) { return min<T>(a, b); });
#endif
}

template <class T>
__device__ __forceinline__ T warp_inclusive_sum(T value, int width = kWarpSize) {
  const int position = lane_index() & (width - 1);
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= width) break;
    const T earlier = shuffle_up(value, distance, width);
    if (position >= distance) value = earlier + value;
  }
  return value;
}

template <class T>
struct Prefix {
  T before;  // The sum over earlier lanes.
  T total;
};

template <class T>
__device__ __forceinline__ Prefix<T> warp_prefix(T value, int width = kWarpSize) {
  const T inclusive = warp_inclusive_sum(value, width);
  const T total = shuffle(inclusive, width - 1, width);
  if constexpr (std::is_integral_v<T>) {
    return {T(inclusive - value), total};
  } else {  // Subtracting would lose a small sum that precedes a large value.
    const T shifted = shuffle_up(inclusive, 1, width);
    return {(lane_index() & (width - 1)) == 0 ? T{} : shifted, total};
  }
}

}  // namespace gpuops
