// Which method sorts long rows is settled on the device. All are launched, and all but one leave at once.
#pragma once

#include "core/hash.h"
#include "device/block/reduce.cuh"
#include "sort/sort.h"
#include "sort/tuning.h"

namespace gpuops::sort {

// In order of preference. With none of them open, as in cleared memory, it is the sweeps, which sort
// anything.
enum Way : uint32_t { kSweeps = 0, kNotAtAll = 1, kCopy = 2, kSampleSort = 4 };

// Where the low halves of 64-bit places lie, if a sample finds them close together, as in pairs of ids.
struct alignas(8) LowHalves {
  uint32_t least, span;  // No span, if not.
};

struct Verdict {
  LowHalves low_halves;
  uint32_t ways;
  uint32_t ticket;  // For the bucket sort's launches, each of which leaves it at 0.

  __device__ void open(Way way) { atomicOr(&ways, way); }

  // Thousands of threads may do so at once, and would queue for the atomic.
  __device__ void give_up(Way way) {
    if (load_relaxed(&ways) & way) atomicAnd(&ways, ~way);
  }

  // As it was at some time since this kernel began.
  __device__ bool is_for(Way way) const {
    const uint32_t open = load_resident(&ways);
    return (open & -open) == way;
  }

  // The same for a whole block, which must agree even if another is just changing the verdict.
  __device__ bool is_for_block(Way way) const { return __syncthreads_and(is_for(way)); }
};

// This thread's pick from a row, the same on every run.
__device__ __forceinline__ int64_t draw_index(const EvenRows& rows) {
  return __umul64hi(uint64_t(hash(uint32_t(grid_thread_index()))) << 32, rows.length);
}

constexpr int kVerdictThreads = 1024;
constexpr int kNeverCheaper = INT32_MAX;

// By the whole block, of a place from each thread.
__device__ __forceinline__ LowHalves low_halves_of(uint64_t place) {
  const auto least_of = [](uint32_t word) { return block_reduce(word, Minimum{}); };
  const int64_t least = least_of(place), greatest = ~least_of(~place), margin = (greatest - least) / 16 + 1;
  const int64_t begin = max(least - margin, 0), span = min(greatest + margin, UINT32_MAX) + 1 - begin;
  return span < tuning::kWidestLowHalves ? LowHalves{uint32_t(begin), uint32_t(span)} : LowHalves{};
}

// Sweeps skip the digits in which no keys differ. The sample sort wins if a sample differs in `its_sweeps`.
template <class Key>
__global__ __launch_bounds__(kVerdictThreads) void verdict_kernel(Keys keys, BitField<Key> field,
                                                                  bool tries_copy, int its_sweeps,
                                                                  Verdict* verdict) {
  await_turn_in_chain();
  const Key* input = static_cast<const Key*>(keys.input);
  const Key* row = input + keys.rows.start(keys.rows.count * threadIdx.x / kVerdictThreads);
  const int64_t index = draw_index(keys.rows), last = keys.rows.length - 1;
  const Register<Key> first = field(*input), place = field(row[index]);
  const Register<Key> later = min(field(row[min(index + 1, last)]), field(row[min(index + last / 64, last)]));
  const bool may_be_sorted = __syncthreads_and(place <= later);

  const uint64_t varying = block_reduce<Register<Key>>(place ^ first, BitwiseOr{});
  const LowHalves low_halves = varying >> 32 ? low_halves_of(place) : LowHalves{};
  if (threadIdx.x != 0) return;
  int digits = 0;
  for (int shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) digits += uint8_t(varying >> shift) != 0;
  verdict->low_halves = low_halves;
  verdict->ways = (keys.needed && !*keys.needed ? kNotAtAll : 0) | (tries_copy && may_be_sorted ? kCopy : 0) |
                  (digits >= its_sweeps ? kSampleSort : 0);
}

}  // namespace gpuops::sort
