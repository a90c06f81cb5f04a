// A warp's sort of 1,024 words in registers, by a sorting network. Word k of lane i is number 32 i + k.
//
// An exchange of whole words is one minimum and one maximum, and the work is the same for any input.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops::sort {

constexpr int kWordsOfLane = 32, kWordsOfWarp = kWordsOfLane * kWarpSize;

namespace detail {

__device__ __forceinline__ void put_in_order(uint32_t& low, uint32_t& high) {
  const uint32_t least = ::min(low, high);
  high = ::max(low, high), low = least;
}

// Batcher's odd-even merge of the two sorted halves of every kStep-th of kCount words.
template <int kCount, int kStep = 1>
__device__ __forceinline__ void merge_halves(uint32_t* words) {
  if constexpr (2 * kStep == kCount) {
    put_in_order(words[0], words[kStep]);
  } else {
    merge_halves<kCount, 2 * kStep>(words);
    merge_halves<kCount, 2 * kStep>(words + kStep);
#pragma unroll
    for (int i = kStep; i + kStep < kCount; i += 2 * kStep) put_in_order(words[i], words[i + kStep]);
  }
}

template <int kCount>
__device__ __forceinline__ void sort_in_lane(uint32_t* words) {
  if constexpr (kCount > 1) {
    sort_in_lane<kCount / 2>(words);
    sort_in_lane<kCount / 2>(words + kCount / 2);
    merge_halves<kCount>(words);
  }
}

}  // namespace detail

// After the lanes' own sorts come bitonic merges, in the form whose comparisons all point one way.
__device__ __forceinline__ void sort_in_warp(uint32_t (&words)[kWordsOfLane]) {
  const auto keep = [](bool is_high, uint32_t mine, uint32_t other) {
    return is_high ? ::max(mine, other) : ::min(mine, other);
  };
  detail::sort_in_lane<kWordsOfLane>(words);
#pragma unroll 1
  for (int half = 1; half < kWarpSize; half *= 2) {
#pragma unroll
    for (int k = 0; k < kWordsOfLane / 2; ++k) {
      uint32_t &first = words[k], &last = words[kWordsOfLane - 1 - k];
      const uint32_t their_first = shuffle_xor(first, 2 * half - 1),
                     their_last = shuffle_xor(last, 2 * half - 1);
      first = keep(lane_index() & half, first, their_last),
      last = keep(lane_index() & half, last, their_first);
    }
#pragma unroll 1
    for (int lanes = half / 2; lanes > 0; lanes /= 2) {
#pragma unroll
      for (uint32_t& word : words) word = keep(lane_index() & lanes, word, shuffle_xor(word, lanes));
    }
#pragma unroll
    for (int distance = kWordsOfLane / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int k = 0; k < kWordsOfLane; ++k) {
        if (!(k & distance)) detail::put_in_order(words[k], words[k + distance]);
      }
    }
  }
}

}  // namespace gpuops::sort
