// The last resort for a tile of the finish: one block's radix sort of any number of any keys, through global
// memory. Each pass is that of device/block/ranking.cuh.
#pragma once

#include "device/block/ranking.cuh"
#include "sort/cuda/route.cuh"

namespace gpuops::sort {

template <class Key, class Value>
struct KeysAndValues {
  Key* keys;
  Value* values;

  template <class Other>
  __device__ void take(uint32_t slot, const KeysAndValues<Key, Other>& source, uint32_t position) const {
    keys[slot] = source.keys[position];
    if constexpr (kValueBytes<Value> > 0) values[slot] = source.values[position];
  }
};

// Makes one stable pass, in which each warp has consecutive keys. Returns false if no key would move.
template <class Key, class From, class To>
__device__ __forceinline__ bool scatter_by_digit(KeysAndValues<Key, From> from, KeysAndValues<Key, To> to,
                                                 uint32_t size, const BitField<Key> field, int shift) {
  constexpr int kThreads = tuning::kFinishTile.threads;
  auto& of_warp = *dynamic_shared<DigitCounters[kThreads / kWarpSize]>();
  DigitCounters& counters = of_warp[warp_index()];
  const uint32_t share = ceil_div(size, kThreads) * kWarpSize;
  const uint32_t first = uniform_warp_index() * share, end = min(first + share, size);
  const auto digit_at = [&](uint32_t i) -> uint32_t { return uint8_t(field(from.keys[i]) >> shift); };
  clear_by_warp(counters);
#pragma unroll 4
  for (uint32_t i = first + lane_index(); i < end; i += kWarpSize) atomicAdd(&counters[digit_at(i)], 1);
  __syncthreads();

  const uint32_t count = threadIdx.x < kRadix ? digit_column(of_warp, threadIdx.x).total() : 0;
  if (__syncthreads_or(count == size)) return false;
  const uint32_t start = block_scan<kThreads>(count).before;
  if (threadIdx.x < kRadix) digit_column(of_warp, threadIdx.x).counts_to_slots(start);
  __syncthreads();

  // Lanes past the end are the last of all, so the slots that they claim are nobody's.
#pragma unroll 1
  for (uint32_t base = first; base < end; base += kWarpSize) {
    const uint32_t i = base + lane_index(), digit = digit_at(min(i, end - 1));
    // Crowded keys have few distinct digits, and then `match` is quick.
    const uint32_t slot = claim_slot(counters[digit], __match_any_sync(kAllLanes, digit));
    if (i < end) to.take(slot, from, i);
  }
  __syncthreads();
  return true;
}

// If this were inlined, the usual path of the finish would spill registers.
template <class Key, class Value>
__device__ __noinline__ void sort_by_digits(const SortBuffers<Key, Value>& buffers,
                                            const BitField<Key>& field, int64_t begin, uint32_t size) {
  buffers.visit_final_values([&]<class Written>(Written* values) {
    const KeysAndValues<Key, Value> spare{buffers.keys.spare + begin, buffers.values.spare + begin};
    const KeysAndValues<Key, Written> output{buffers.keys.output + begin, values + begin};
    bool is_in_output = false;
#pragma unroll 1
    for (int shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) {
      is_in_output ^= is_in_output ? scatter_by_digit(output, spare, size, field, shift)
                                   : scatter_by_digit(spare, output, size, field, shift);
    }
    if (is_in_output) return;
#pragma unroll 2
    for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) output.take(i, spare, i);
  });
}

}  // namespace gpuops::sort
