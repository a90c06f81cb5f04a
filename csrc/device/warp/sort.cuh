// Sorting networks over items in registers. device/block/sort.cuh compares all the sorts on chip.
//
// Each lane holds kCount items, a power of two. It first sorts its own, by Batcher's odd-even merge sort.
// Groups of 2, 4, ... lanes then merge their lists, by bitonic merges in the form whose comparisons all point
// one way:
//
//   1. Each item of the lower half of the group meets its mirror image in the upper half.
//   2. Each item meets the one half as many lanes away, then a quarter, and so on down to one lane.
//   3. The same goes on within the lane, without shuffles.
//
// The work is the same for any input, and needs no shared memory. A network is not stable, so a caller that
// needs stability puts each item's position in its low bits. Items are unsigned integers of whole words.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops {

namespace detail {

// For one word, a minimum and a maximum are an instruction each. Wider items share one comparison.
template <class T>
__device__ __forceinline__ void put_in_order(T& low, T& high) {
  const T a = low, b = high;
  if constexpr (sizeof(T) == 4) {
    low = ::min(a, b), high = ::max(a, b);
  } else {
    low = b < a ? b : a, high = b < a ? a : b;
  }
}

template <class T>
__device__ __forceinline__ T greater_or_lesser(bool is_greater, T mine, T other) {
  if constexpr (sizeof(T) == 4) {
    return is_greater ? ::max(mine, other) : ::min(mine, other);
  } else {
    return mine < other == is_greater ? other : mine;
  }
}

// Merges the two sorted halves of every kStep-th of kCount items.
template <int kCount, int kStep = 1, class T>
__device__ __forceinline__ void odd_even_merge(T* items) {
  if constexpr (2 * kStep == kCount) {
    put_in_order(items[0], items[kStep]);
  } else {
    odd_even_merge<kCount, 2 * kStep>(items);
    odd_even_merge<kCount, 2 * kStep>(items + kStep);
#pragma unroll
    for (int i = kStep; i + kStep < kCount; i += 2 * kStep) put_in_order(items[i], items[i + kStep]);
  }
}

template <int kCount, class T>
__device__ __forceinline__ void odd_even_merge_sort(T* items) {
  if constexpr (kCount > 1) {
    odd_even_merge_sort<kCount / 2>(items);
    odd_even_merge_sort<kCount / 2>(items + kCount / 2);
    odd_even_merge<kCount>(items);
  }
}

}  // namespace detail

// Sorts one thread's items.
template <class T, int kCount>
__device__ __forceinline__ void thread_sort(T (&items)[kCount]) {
  static_assert((kCount & (kCount - 1)) == 0);
  detail::odd_even_merge_sort<kCount>(items);
}

// All lanes call this together, each with its own items in order. Afterwards lane 0 has the least kCount,
// lane 1 the next, and so on. `width`, a power of two, splits the warp into groups of neighbouring lanes that
// are merged apart.
template <class T, int kCount>
__device__ __forceinline__ void warp_merge(T (&items)[kCount], int width = kWarpSize) {
  static_assert(kCount > 1);
  using detail::greater_or_lesser;
#pragma unroll 1
  for (int half = 1; half < width; half *= 2) {
#pragma unroll
    for (int k = 0; k < kCount / 2; ++k) {
      T &first = items[k], &last = items[kCount - 1 - k];
      const T their_first = shuffle_xor(first, 2 * half - 1), their_last = shuffle_xor(last, 2 * half - 1);
      first = greater_or_lesser(lane_index() & half, first, their_last);
      last = greater_or_lesser(lane_index() & half, last, their_first);
    }
#pragma unroll 1
    for (int lanes = half / 2; lanes > 0; lanes /= 2) {
#pragma unroll
      for (T& item : items) item = greater_or_lesser(lane_index() & lanes, item, shuffle_xor(item, lanes));
    }
#pragma unroll
    for (int distance = kCount / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if (!(k & distance)) detail::put_in_order(items[k], items[k + distance]);
      }
    }
  }
}

// Does the same for items in any order.
template <class T, int kCount>
__device__ __forceinline__ void warp_sort(T (&items)[kCount], int width = kWarpSize) {
  thread_sort(items);
  warp_merge(items, width);
}

}  // namespace gpuops
