// The probes of the sorts on chip. In each, one block sorts.
#include "device/block/bin_sort.cuh"
#include "device/block/radix_sort.cuh"
#include "device/block/sort.cuh"
#include "device/launch.cuh"
#include "device/warp/sort.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 256, kPerLane = 8, kMostItems = 2048, kBins = 4096;

template <class T>
__global__ void warp_sort_kernel(const int64_t* input, int width, int64_t* sorted) {
  T items[kPerLane];
  for (int k = 0; k < kPerLane; ++k) items[k] = input[threadIdx.x * kPerLane + k];
  warp_sort(items, width);
  for (int k = 0; k < kPerLane; ++k) sorted[threadIdx.x * kPerLane + k] = items[k];
}

PROBE(warp_sort) {
  const auto run = [&]<class T>(T) {
    launch<warp_sort_kernel<T>>(context, {1, kThreads}, a.as<int64_t>(0), int(a.numbers[1]),
                                a.as<int64_t>(1));
  };
  a.numbers[0] == 32 ? run(uint32_t{}) : run(uint64_t{});
}

template <Sorters kSorters>
__global__ void bitonic_kernel(const int64_t* input, int count, int64_t* sorted) {
  __shared__ int64_t items[kMostItems];
  for (int i = threadIdx.x; i < count; i += blockDim.x) items[i] = input[i];
  __syncthreads();
  bitonic_sort<kSorters>(items, count);
  for (int i = threadIdx.x; i < count; i += blockDim.x) sorted[i] = items[i];
}

PROBE(bitonic_sort) {
  visit_flag(a.numbers[1], [&](auto is_warp) {
    constexpr Sorters kSorters = is_warp ? Sorters::kWarp : Sorters::kBlock;
    launch<bitonic_kernel<kSorters>>(context, {1, is_warp ? kWarpSize : kThreads}, a.as<int64_t>(0),
                                     int(a.numbers[0]), a.as<int64_t>(1));
  });
}

__global__ void counting_kernel(const int64_t* input, int count, int64_t* order) {
  for (int i = threadIdx.x; i < count; i += kThreads) order[rank_by_counting(input, count, i)] = i;
}

PROBE(rank_by_counting) {
  launch<counting_kernel>(context, {1, kThreads}, a.as<int64_t>(0), int(a.numbers[0]), a.as<int64_t>(1));
}

template <bool kScansByBlock>
__global__ void radix_kernel(const uint64_t* keys, int count, int64_t* order) {
  const uint16_t* positions =
      BlockRadixSort<uint64_t>(count, warp_count()).sort<kScansByBlock>([&](int i) { return keys[i]; });
  for (int i = threadIdx.x; i < count; i += kThreads) order[i] = positions[i];
}

PROBE(block_radix_sort) {
  const int count = a.numbers[0],
            bytes = BlockRadixSort<uint64_t>(count, kThreads / kWarpSize).shared_bytes();
  visit_flag(a.numbers[1], [&](auto scans_by_block) {
    launch<radix_kernel<scans_by_block>>(context, {1, kThreads, bytes}, a.as<uint64_t>(0), count,
                                         a.as<int64_t>(1));
  });
}

__global__ void bins_kernel(const int64_t* bins, int count, int64_t* slots, int64_t* starts) {
  __shared__ BinCounters<kThreads, kBins> counters;
  counters.clear();
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += kThreads) slots[i] = counters.add(bins[i]);
  __syncthreads();
  counters.counts_to_starts();
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += kThreads) slots[i] += counters.starts[bins[i]];
  for (int bin = threadIdx.x; bin <= kBins; bin += kThreads) starts[bin] = counters.starts[bin];
}

PROBE(bin_counters) {
  launch<bins_kernel>(context, {1, kThreads}, a.as<int64_t>(0), int(a.numbers[0]), a.as<int64_t>(1),
                      a.as<int64_t>(2));
}

}  // namespace
}  // namespace probes
