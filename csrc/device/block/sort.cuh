// The sorts on chip, and when each wins. This file has the two that only compare items in shared memory.
//
//   thread_sort, warp_sort   are networks in registers, for up to 1,024 words in a warp. They win when
//   (warp/sort.cuh)          there is work for every warp, and take the same time for any input.
//
//   rank_by_counting         has each thread count the items before its own. The work is quadratic, but it
//   (here)                   takes one barrier, so it wins for up to about 100 items, if rows are few.
//
//   BinCounters              is the counting sort of an interpolation sort, which makes one pass however wide
//   (block/bin_sort.cuh)     the keys are. It wins for thousands of keys of three bytes or more. It is not
//                            stable by itself, and its user needs a remedy for keys that crowd into a bin.
//
//   BlockRadixSort           makes one stable pass for each byte in which the keys differ. It wins for narrow
//   (block/radix_sort.cuh)   keys, and no input slows it down. It is built on block/ranking.cuh, which also
//                            serves passes through global memory.
//
//   bitonic_sort             takes n log^2 n comparisons, and is the slowest. It needs no further memory and
//   (here)                   few registers, so it is the remedy where interpolation fails.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops {

// Returns the slot of items[own] in the stable order of `count` items.
template <class T>
__device__ __forceinline__ int rank_by_counting(const T* items, int count, int own) {
  const T mine = items[own];
  int rank = 0;
  for (int i = 0; i < count; ++i) rank += i < own ? items[i] <= mine : items[i] < mine;
  return rank;
}

// Who takes part in a sort.
enum class Sorters { kWarp, kBlock };

// A bitonic network whose comparisons all point one way, so that `count` need not be a power of two. All
// threads of the warp or block call it together. `put_in_order(low, high)` exchanges the items in those two
// slots if the second is less. The caller's barrier comes before, and the network ends with its own.
template <Sorters kSorters, class PutInOrder>
__device__ __forceinline__ void bitonic_network(int count, PutInOrder put_in_order) {
  constexpr bool kIsWarp = kSorters == Sorters::kWarp;
  for (int size = 2; size / 2 < count; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      for (int pair = kIsWarp ? lane_index() : threadIdx.x;; pair += kIsWarp ? kWarpSize : blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1));
        const int high = low ^ (distance == size / 2 ? size - 1 : distance);
        if (low >= count) break;
        if (high < count) put_in_order(low, high);
      }
      kIsWarp ? __syncwarp() : __syncthreads();
    }
  }
}

// Sorts an array by `<`, with that network.
template <Sorters kSorters = Sorters::kBlock, class T>
__device__ __forceinline__ void bitonic_sort(T* items, int count) {
  bitonic_network<kSorters>(count, [items](int low, int high) {
    const T a = items[low], b = items[high];
    if (b < a) items[low] = b, items[high] = a;
  });
}

}  // namespace gpuops
