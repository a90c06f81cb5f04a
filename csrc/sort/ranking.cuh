// The step that makes a radix pass stable: a warp gives its 32 keys their slots, in lane order.
#pragma once

#include "device/atomic.cuh"
#include "sort/sort.h"

namespace gpuops::sort {

constexpr int kDigitBits = 8;
constexpr int kRadix = 1 << kDigitBits;

// One warp's counters, each the next free slot for its digit.
using DigitCounters = Vec<uint32_t, kRadix>;

// The last of the `peers` that share a counter claims slots for all. An atomic from every lane would be
// shorter, but CUDA does not promise to serve those in order.
__device__ __forceinline__ uint32_t claim_slot(uint32_t& next_slot, uint32_t peers) {
  const uint32_t slot = next_slot + __popc(peers & lanes_below());
  __syncwarp();
  if ((peers & ~1u << lane_index()) == 0) next_slot = slot + 1;
  __syncwarp();
  return slot;
}

__device__ __forceinline__ uint32_t claim_slot(DigitCounters& next_slots, uint32_t digit) {
  return claim_slot(next_slots[digit], lanes_with_same_byte(digit));
}

__device__ __forceinline__ uint32_t exchange(uint32_t& place, uint32_t value) {
  const uint32_t before = place;
  place = value;
  return before;
}

__device__ __forceinline__ void clear_by_warp(DigitCounters& counters) {
  auto* quads = reinterpret_cast<Vec<uint32_t, 4>*>(&counters);
  quads[lane_index()] = quads[lane_index() + kWarpSize] = {};
  __syncwarp();
}

// Each of these is instantiated for a key width in a file of its own, so that they compile side by side.
template <class Key>
void sort_long_rows(Context&, const Keys&, const Payload&);

// Returns false if the rows are too long.
bool sort_on_chip(Context&, const Keys&, const Payload&);

}  // namespace gpuops::sort
