// The probes of the steps of a radix pass: counting digits, and ranking keys by them.
#include "device/block/ranking.cuh"
#include "device/grid/digit_counts.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;

PROBE(digit_counts) {
  count_digits(context, a.as<uint32_t>(0), {a.numbers[0], a.numbers[1]},
               BitField<uint32_t>({DType::kUInt32, false}), {4, a.as<uint64_t>(1), a.as<uint64_t>(2)});
}

__global__ void rank_kernel(const uint8_t* digits, int per_lane, bool is_by_one_warp, int64_t* slots) {
  __shared__ DigitCounters of_warp[kWarps];
  DigitCounters& own = of_warp[warp_index()];
  const int first = warp_index() * kWarpSize * per_lane + lane_index();
  clear_by_warp(own);
  for (int k = 0; k < per_lane; ++k) atomicAdd(&own[digits[first + k * kWarpSize]], 1);
  __syncthreads();
  if (!is_by_one_warp) {
    counts_to_slots_by_block(of_warp);
  } else if (warp_index() == 0) {
    counts_to_slots_by_warp(of_warp);
  }
  __syncthreads();
  for (int k = 0; k < per_lane; ++k)
    slots[first + k * kWarpSize] = claim_slot(own, digits[first + k * kWarpSize]);
}

// In a grid that is not flat, as an extension's may be.
PROBE(rank) {
  rank_kernel<<<dim3(1, 1, 3), kThreads, 0, static_cast<cudaStream_t>(context.stream)>>>(
      a.as<uint8_t>(0), a.numbers[0], a.numbers[1], a.as<int64_t>(1));
}

}  // namespace
}  // namespace probes
