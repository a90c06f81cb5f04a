// Which method sorts long rows is settled on the device. All are launched, and all but one leave at once.
#pragma once

#include "device/block.cuh"
#include "sort/sort.h"

namespace gpuops::sort {

// In order of preference. With none of them open, as in cleared memory, it is the sweeps, which sort anything.
enum Way : uint32_t { kSweeps = 0, kNotAtAll = 1, kCopy = 2, kSampleSort = 4 };

struct Verdict {
  uint32_t ways;
  uint32_t ticket;  // For the sample sort's launches, each of which leaves it at 0.

  __device__ void open(Way way) { atomicOr(&ways, way); }

  // Thousands of threads may do so at once, and would queue for the atomic.
  __device__ void give_up(Way way) {
    if (load_relaxed(&ways) & way) atomicAnd(&ways, ~way);
  }

  __device__ bool is_for(Way way) const {
    const uint32_t open = load_relaxed(&ways);
    return (open & -open) == way;
  }

  // The same for a whole block, which must agree even if another is just changing the verdict.
  __device__ bool is_for_block(Way way) const { return __syncthreads_and(is_for(way)); }
};

// Evenly scattered bits for any counter (the finaliser of MurmurHash3).
__device__ __forceinline__ uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

// This thread's pick from a row, the same on every run.
template <class Key>
__device__ __forceinline__ Key draw_from(const Keys& keys, int64_t row) {
  const uint64_t fraction = uint64_t(scramble(grid_thread_index())) << 32;
  return static_cast<const Key*>(keys.input)[keys.rows.start(row) + __umul64hi(fraction, keys.rows.length)];
}

constexpr int kVerdictThreads = 1024;
constexpr int kNeverCheaper = INT32_MAX;

// Sweeps skip the digits in which no keys differ. The sample sort wins if a sample differs in `its_sweeps`.
template <class Key>
__global__ __launch_bounds__(kVerdictThreads) void verdict_kernel(Keys keys, BitField<Key> field, bool tries_copy,
                                                                  int its_sweeps, Verdict* verdict) {
  const Key drawn = draw_from<Key>(keys, keys.rows.count * threadIdx.x / kVerdictThreads);
  const auto either = [](Register<Key> a, Register<Key> b) { return a | b; };
  const Register<Key> varying =
      block_reduce<Register<Key>>(field(drawn) ^ field(*static_cast<const Key*>(keys.input)), 0,
                                  [&](auto bits) { return warp_reduce(bits, either); });
  if (threadIdx.x != 0) return;
  int digits = 0;
  for (int shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) digits += uint8_t(varying >> shift) != 0;
  verdict->ways = (keys.needed && !*keys.needed ? kNotAtAll : 0) | (tries_copy ? kCopy : 0) |
                  (digits >= its_sweeps ? kSampleSort : 0);
}

}  // namespace gpuops::sort
