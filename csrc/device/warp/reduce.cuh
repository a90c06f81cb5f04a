// Reductions across a warp, with any operator of core/binary_ops.h. All lanes call them together.
//
// Lanes exchange values with the lane 1 away, then 2, 4, 8 and 16 away. Every lane therefore gets the result,
// and floats are combined in the same order on every run. From sm_80 on, one instruction does the same for
// 32-bit integers.
#pragma once

#include "core/binary_ops.h"
#include "device/warp/lanes.cuh"

namespace gpuops {

namespace detail {

template <class T>
constexpr bool kIsUnsigned = std::is_unsigned_v<T> || std::is_same_v<T, unsigned __int128>;

#if __CUDA_ARCH__ >= 800
// Reduces one word at a time, from the top one down, among the lanes whose words have all won so far.
template <class T, class Op>
__device__ __forceinline__ T extreme_by_words(T value, Op) {
  auto words = bit_cast<Vec<uint32_t, sizeof(T) / 4>>(value);
  bool has_won = true;
#pragma unroll
  for (int i = words.kSize - 1; i >= 0; --i) {
    const uint32_t word = has_won ? words[i] : Op::template identity<uint32_t>();
    const uint32_t winner =
        std::is_same_v<Op, Minimum> ? __reduce_min_sync(kAllLanes, word) : __reduce_max_sync(kAllLanes, word);
    has_won &= words[i] == winner;
    words[i] = winner;
  }
  return bit_cast<T>(words);
}
#endif

}  // namespace detail

// `width`, a power of two, splits the warp into groups of neighbouring lanes that are reduced apart.
template <class T, class Op>
__device__ __forceinline__ T warp_reduce(T value, Op op, int width) {
#pragma unroll
  for (int bits = 1; bits < kWarpSize; bits *= 2) {
    if (bits >= width) break;
    const T other = shuffle_xor(value, bits);
    value = !Op::kCommutes && lane_index() & bits ? op(other, value) : op(value, other);
  }
  return value;
}

template <class T, class Op>
__device__ __forceinline__ T warp_reduce(T value, Op op) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Op, Add> && std::is_integral_v<T> && sizeof(T) == 4)
    return __reduce_add_sync(kAllLanes, value);
  if constexpr ((std::is_same_v<Op, Minimum> || std::is_same_v<Op, Maximum>) && detail::kIsUnsigned<T>)
    return detail::extreme_by_words(value, op);
#endif
  return warp_reduce(value, op, kWarpSize);
}

// Reduces each of the N elements by itself.
template <class T, int N, class Op>
__device__ __forceinline__ Vec<T, N> warp_reduce(Vec<T, N> values, Op op) {
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = warp_reduce(values[i], op);
  return values;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_reduce(value, Add{});
}

template <class T>
__device__ __forceinline__ T warp_min(T value) {
  return warp_reduce(value, Minimum{});
}

template <class T>
__device__ __forceinline__ T warp_max(T value) {
  return warp_reduce(value, Maximum{});
}

}  // namespace gpuops
