// A block's counting sort into thousands of bins, which is the middle of an interpolation sort.
// device/block/sort.cuh compares all the sorts on chip.
//
// The caller maps each key to a bin, by any function that rises with the key and spreads the keys over about
// as many bins as there are keys. Then, with a barrier after each step:
//
//   1. All threads call `clear`.
//   2. For each key, `add(bin)` returns the key's turn: how many came to that bin before it.
//   3. All threads call `counts_to_starts`.
//   4. Each key goes to the slot `starts[bin] + turn`.
//
// The bins are now in order. Turns come from atomics, in any order, so each key finally counts the few in its
// own bin that belong before it. That is quadratic in the size of a bin, and a late turn is the warning of
// it.
#pragma once

#include "device/block/scan.cuh"

namespace gpuops {

// This lives in shared memory. Two 16-bit counters share a word, which halves the memory and the work of the
// scan. There must be fewer than 2^16 keys, so that no sum carries out of its half.
template <int kThreads, int kBins>
union BinCounters {
  Vec<uint32_t, kBins / 2 / kThreads> pairs_of_thread[kThreads];
  uint16_t starts[kBins + 1];  // The last is the number of keys.

  __device__ __forceinline__ void clear() { pairs_of_thread[threadIdx.x] = {}; }

  __device__ __forceinline__ uint16_t add(uint32_t bin) {
    const uint32_t half = bin % 2 * 16;
    return atomicAdd(&pairs_of_thread[0][0] + bin / 2, 1 << half) >> half;
  }

  __device__ __forceinline__ void counts_to_starts() {
    // A pair times this has the sum of its halves in the upper half. A 16-bit number times this is in both.
    constexpr uint32_t kBothHalves = 0x10001;
    auto pairs = pairs_of_thread[threadIdx.x];
    uint32_t sums = 0;
#pragma unroll
    for (int i = 0; i < pairs.kSize; ++i) sums += pairs[i];
    uint32_t start = block_scan_unguarded<kThreads>(sums * kBothHalves >> 16).before;
#pragma unroll
    for (int i = 0; i < pairs.kSize; ++i) {
      const uint32_t counts = pairs[i];
      pairs[i] = start * kBothHalves + (counts << 16);
      start += counts * kBothHalves >> 16;
    }
    pairs_of_thread[threadIdx.x] = pairs;
    if (threadIdx.x == kThreads - 1) starts[kBins] = start;
  }
};

}  // namespace gpuops
