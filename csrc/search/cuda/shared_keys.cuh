// Sorted keys in a block's dynamic shared memory, stored in the order of a breadth-first walk of their
// search tree. This is known as the Eytzinger layout:
//
//   slot   0   1   2   3   4   5   6   7
//   key    h   d   b   f   a   c   e   g        The children of slot s are slots 2s and 2s + 1.
//
// In a plain sorted array, the probes of one step lie a large power of two apart, and so fall into one bank.
// Here they are neighbours. The first six steps have no conflict, and the others only those of chance.
// Slot 0 holds the last key, so that 2^depth keys need no further level.
#pragma once

#include <bit>

#include "device/batched.cuh"
#include "device/ptx.cuh"

namespace gpuops::search {

template <class Word>
class SharedKeys {
 public:
  // No bound is above this key, so it pads the tree.
  static constexpr Word kPadding = ~Word(0);

  static int64_t bytes_for(int64_t count) { return std::bit_ceil(uint64_t(count)) * sizeof(Word); }

  // All threads of the block call this together. `key_at(i)` is the i-th of `count` keys.
  template <class KeyAt>
  __device__ __forceinline__ SharedKeys(int count, KeyAt key_at) {
    depth_ = 32 - __clz(max(count, 1) - 1);
    const int slots = 1 << depth_;
    for_each_batched<8>(
        threadIdx.x, blockDim.x, slots, [&](int i) { return i < count ? key_at(i) : kPadding; },
        [&](int i, Word key) { dynamic_shared<Word>()[(slots | (i + 1)) >> __ffs(i + 1)] = key; });
    __syncthreads();
  }

  // Counts the keys that are below each bound. If they were not sorted, that is still at most `count`.
  template <int N>
  __device__ __forceinline__ Vec<uint32_t, N> count_below(const Word (&bounds)[N]) const {
    // A step doubles the slot's address and adds one of two constants, which makes four instructions in all.
    const uint32_t base = shared_address(dynamic_shared<Word>());
    uint32_t to_left = -base, to_right = sizeof(Word) - base;
    keep_in_register(to_left), keep_in_register(to_right);
    Vec<uint32_t, N> at;
#pragma unroll
    for (int i = 0; i < N; ++i) at[i] = base + sizeof(Word);
#pragma unroll 2
    for (int step = 0; step < depth_; ++step) {
#pragma unroll
      for (int i = 0; i < N; ++i)
        at[i] = 2 * at[i] + (shared_at<Word>(at[i]) < bounds[i] ? to_right : to_left);
    }
    const Word last = shared_at<Word>(base);
#pragma unroll
    for (int i = 0; i < N; ++i) at[i] = (at[i] - base) / sizeof(Word) - (1 << depth_) + (last < bounds[i]);
    return at;
  }

 private:
  int depth_;
};

}  // namespace gpuops::search
