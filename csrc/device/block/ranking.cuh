// Stable ranking in a block: the counting sort inside every radix pass.
//
// Each warp has consecutive keys, and a counter of its own for each digit.
//   1. Each warp counts its digits.
//   2. The counts become slots. Digit by digit, and within a digit warp by warp, each counter is replaced by
//      the sum of those before it.
//   3. Each warp goes through its keys again, 32 at a time, and claims their slots in lane order.
// So keys of one digit keep their order. A barrier comes between the steps.
#pragma once

#include "core/digits.h"
#include "device/atomic.cuh"
#include "device/block/scan.cuh"

namespace gpuops {

// One warp has a counter for each digit.
using DigitCounters = Vec<uint32_t, kRadix>;

__device__ __forceinline__ void clear_by_warp(DigitCounters& counters) {
  auto* quads = reinterpret_cast<Vec<uint32_t, 4>*>(&counters);
  quads[lane_index()] = quads[lane_index() + kWarpSize] = {};
  __syncwarp();
}

// A column is every warp's counter of one digit. The caller scans the digits' totals in whatever way suits
// it, and a Count may hold several digits side by side.
template <class Count>
struct DigitColumn {
  Count* of_first_warp;
  int warps, pitch;

  __device__ __forceinline__ Count total() const {
    Count sum{};
    for (int warp = 0; warp < warps; ++warp) sum = sum + of_first_warp[warp * pitch];
    return sum;
  }

  // Step 2, for a digit whose keys start at `slot`. Returns where they end.
  __device__ __forceinline__ Count counts_to_slots(Count slot) const {
    for (int warp = 0; warp < warps; ++warp) {
      const Count count = of_first_warp[warp * pitch];
      of_first_warp[warp * pitch] = slot;
      slot = slot + count;
    }
    return slot;
  }
};

template <int kWarps>
__device__ __forceinline__ DigitColumn<uint32_t> digit_column(DigitCounters (&of_warp)[kWarps], int digit) {
  return {&of_warp[0][digit], kWarps, kRadix};
}

// One warp does the whole of step 2, which spares a small block the barriers of a scan. A lane takes four
// digits at a time.
__device__ __forceinline__ void counts_to_slots_by_warp(DigitCounters* of_warp) {
  struct alignas(16) Quad {
    uint32_t a, b, c, d;

    __device__ Quad operator+(Quad other) const {
      return {a + other.a, b + other.b, c + other.c, d + other.d};
    }
  };
  uint32_t in_earlier_digits = 0;
  for (int quad = lane_index(); quad < kRadix / 4; quad += kWarpSize) {
    const DigitColumn<Quad> column{reinterpret_cast<Quad*>(of_warp) + quad, warp_count(), kRadix / 4};
    const auto [a, b, c, d] = column.total();
    const Prefix<uint32_t> prefix = warp_scan(a + b + c + d);
    const uint32_t slot = in_earlier_digits + prefix.before;
    column.counts_to_slots({slot, slot + a, slot + a + b, slot + a + b + c});
    in_earlier_digits += prefix.total;
  }
}

// The whole block does step 2. It needs at least a thread for each digit.
__device__ __forceinline__ void counts_to_slots_by_block(DigitCounters* of_warp) {
  const int warps = threadIdx.x < kRadix ? warp_count() : 0;
  const DigitColumn<uint32_t> column{&of_warp[0][threadIdx.x % kRadix], warps, kRadix};
  column.counts_to_slots(block_scan<kAnyThreads>(column.total()).before);
}

// Step 3. The last of the `peers` that share a counter claims slots for all. An atomic from every lane would
// be shorter, but CUDA does not promise to serve those in order.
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

}  // namespace gpuops
