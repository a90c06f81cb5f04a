// Chooses on the device which method sorts long rows, since the choice depends on the keys and the host must
// not wait for them.
//
// The host launches the kernels of every method that may win. One block first looks at a sample of the keys,
// and sets a bit for each method that suits them. Only the method of the lowest set bit runs, and the others'
// kernels exit at once. A method that fails on the way clears its bit, and the next writes the output afresh.
#pragma once

#include "core/hash.h"
#include "device/block/reduce.cuh"
#include "sort/api.h"
#include "sort/cuda/tuning.h"

namespace gpuops::sort {

// If no bit is set, the radix sort runs. It handles any input.
enum Method : uint32_t { kRadixSort = 0, kNoSort = 1, kCopy = 2, kSampleSort = 4 };

// The range of the low 32 bits of 64-bit ordered keys, if a sample finds it narrow. Keys that are two ids
// side by side then have wide gaps between them, which bucket_sort.cuh closes before it interpolates.
struct alignas(8) LowHalves {
  uint32_t least, count;  // The count is 0 if the range is not narrow.
};

struct DeviceChoice {
  LowHalves low_halves;
  uint32_t methods;
  uint32_t ticket;  // Blocks take buckets by this. Each launch leaves it at 0.

  __device__ void allow(Method method) { atomicOr(&methods, method); }

  // The load comes first because thousands of threads may give up at once, and would queue for the atomic.
  __device__ void give_up(Method method) {
    if (load_relaxed(&methods) & method) atomicAnd(&methods, ~method);
  }

  // Whether this method was the chosen one at some time since the kernel began.
  __device__ bool is(Method method) const {
    const uint32_t allowed = load_resident(&methods);
    return (allowed & -allowed) == method;
  }

  // All threads of the block call this, and get one answer even if another block is changing the choice.
  __device__ bool is_for_block(Method method) const { return __syncthreads_and(is(method)); }
};

// The position in a row that this thread samples. It is the same on every run.
__device__ __forceinline__ int64_t draw_index(const EvenRows& rows) {
  return __umul64hi(uint64_t(hash(uint32_t(grid_thread_index()))) << 32, rows.length);
}

constexpr int kChoiceThreads = 1024;

// More sweeps than any sort takes.
constexpr int kNever = INT32_MAX;

// All threads of the block call this, each with one ordered key.
__device__ __forceinline__ LowHalves low_halves_of(uint64_t ordered) {
  const auto least_of = [](uint32_t word) { return block_reduce(word, Minimum{}); };
  const int64_t least = least_of(ordered), greatest = ~least_of(~ordered),
                margin = (greatest - least) / 16 + 1;
  const int64_t begin = max(least - margin, 0), count = min(greatest + margin, UINT32_MAX) + 1 - begin;
  return count < tuning::kWidestLowHalves ? LowHalves{uint32_t(begin), uint32_t(count)} : LowHalves{};
}

// The copy is allowed if no sampled key is greater than two that follow it. The radix sort takes a sweep for
// each digit in which keys differ, and the sample sort is allowed if the sample has `least_sweeps` of those.
template <class Key>
__global__ __launch_bounds__(kChoiceThreads) void choice_kernel(Keys keys, BitField<Key> field,
                                                                bool tries_copy, int least_sweeps,
                                                                DeviceChoice* choice) {
  await_turn_in_chain();
  const Key* input = static_cast<const Key*>(keys.input);
  const Key* row = input + keys.rows.start(keys.rows.count * threadIdx.x / kChoiceThreads);
  const int64_t index = draw_index(keys.rows), last = keys.rows.length - 1;
  const Register<Key> first = field(*input), ordered = field(row[index]);
  const Register<Key> later = min(field(row[min(index + 1, last)]), field(row[min(index + last / 64, last)]));
  const bool may_be_sorted = __syncthreads_and(ordered <= later);

  const uint64_t varying = block_reduce<Register<Key>>(ordered ^ first, BitwiseOr{});
  const LowHalves low_halves = varying >> 32 ? low_halves_of(ordered) : LowHalves{};
  if (threadIdx.x != 0) return;
  int digits = 0;
  for (int shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) digits += uint8_t(varying >> shift) != 0;
  choice->low_halves = low_halves;
  choice->methods = (keys.needed && !*keys.needed ? kNoSort : 0) | (tries_copy && may_be_sorted ? kCopy : 0) |
                    (digits >= least_sweeps ? kSampleSort : 0);
}

}  // namespace gpuops::sort
