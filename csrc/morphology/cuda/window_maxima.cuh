// The maxima of kRun neighbouring windows along a line, in one thread's registers.
//
// Windows of at least kRun elements all hold the same middle. So each is the maximum of a suffix of the first
// kRun elements, that middle, and a prefix of the elements after it (van Herk; Gil and Werman). For a run of
// 4:
//
//     window 0    s s s s m m m
//     window 1      s s s m m m p
//     window 2        s s m m m p p
//     window 3          s m m m p p p
//
// The elements are keys, or vectors of keys from several lines. `greater(a, b)` is their maximum.
#pragma once

#include "core/common.h"

namespace gpuops::morphology {

constexpr int kRun = 8;

__device__ __forceinline__ uint32_t greater(uint32_t a, uint32_t b) { return max(a, b); }
__device__ __forceinline__ uint64_t greater(uint64_t a, uint64_t b) { return max(a, b); }

template <class Key, int N>
__device__ __forceinline__ Vec<Key, N> greater(Vec<Key, N> a, const Vec<Key, N>& b) {
#pragma unroll
  for (int i = 0; i < N; ++i) a[i] = greater(a[i], b[i]);
  return a;
}

// Window i is `load(i)` to `load(i + size - 1)`. A caller that knows the maximum of the elements from kRun up
// to `known_end` may pass it as `middle`.
template <class Keys, class Load>
__device__ __forceinline__ void window_maxima(Keys (&maxima)[kRun], int size, Load load, Keys middle = {},
                                              int known_end = kRun) {
#pragma unroll
  for (int i = 0; i < kRun; ++i) maxima[i] = load(i);

  if (size < kRun) {
    // Each step lengthens all windows by one element, by joining each with its neighbour.
#pragma unroll 1
    for (int next = kRun; next < kRun + size - 1; ++next) {
      const Keys entering = load(next);
#pragma unroll
      for (int i = 0; i < kRun; ++i) maxima[i] = greater(maxima[i], i + 1 < kRun ? maxima[i + 1] : entering);
    }
    return;
  }

#pragma unroll 4
  for (int i = known_end; i < size; ++i) middle = greater(middle, load(i));
#pragma unroll
  for (int i = kRun - 1; i >= 0; --i) maxima[i] = middle = greater(middle, maxima[i]);
  Keys prefix = {};
#pragma unroll
  for (int i = 1; i < kRun; ++i) {
    prefix = greater(prefix, load(size + i - 1));
    maxima[i] = greater(maxima[i], prefix);
  }
}

}  // namespace gpuops::morphology
