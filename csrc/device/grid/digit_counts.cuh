// Counts every digit of every key in one read: the histograms that a radix sort needs for all its passes.
//
// It also notes which digits differ between the keys of a row at all. A pass over any other would move
// nothing, so small integers in a wide type cost only the digits that they use.
#pragma once

#include "core/digits.h"
#include "core/rows.h"
#include "device/block/lane_counters.cuh"
#include "device/grid/row_stream.cuh"

namespace gpuops {

struct DigitCounts {
  int passes;                            // How many digits are counted, from the least significant up.
  uint64_t* counts;                      // [row][pass][digit]
  uint64_t* varying;                     // Byte p is 1 if, in some row, digit p is not the same in all keys.
  const uint32_t* is_skipped = nullptr;  // If this flag on the device is not 0, nothing is counted.

  __device__ uint64_t* of(int64_t row, int pass) const { return counts + (row * passes + pass) * kRadix; }
};

// Digits past the last pass are all 0. Counting them too is cheaper than asking.
template <class Key>
__device__ __forceinline__ void count_digits_of(Register<Key> ordered, const LaneCounters<>& counters) {
  const auto words = bit_cast<Vec<uint32_t, sizeof(ordered) / 4>>(ordered);
#pragma unroll
  for (int pass = 0; pass < sizeof(Key); ++pass)
    counters.from(pass * kRadix).add(__byte_perm(words[pass / 4], 0, 0x4440 + pass % 4));
}

// Adds a block's counts to those of a row, whose first ordered key is `first`. All threads call this, and it
// has a barrier at each end.
__device__ __forceinline__ void publish_digit_counts(const LaneCounters<>& counters, int64_t row,
                                                     uint64_t first, const DigitCounts& digits) {
  __syncthreads();
  for (int slot = threadIdx.x; slot < digits.passes * kRadix; slot += blockDim.x) {
    const uint32_t total = counters.total(slot);
    if (total == 0) continue;
    const int pass = slot / kRadix;
    atomic_add(digits.of(row, 0) + slot, total);
    if (uint8_t(slot) != uint8_t(first >> pass * kDigitBits))
      reinterpret_cast<uint8_t*>(digits.varying)[pass] = 1;
  }
  __syncthreads();
}

constexpr int kDigitCountThreads = 1024;

template <class Key>
__global__ __launch_bounds__(kDigitCountThreads) void count_digits_kernel(const Key* keys, RowStream stream,
                                                                          BitField<Key> field, int copies,
                                                                          DigitCounts digits) {
  await_earlier_kernels();
  if (digits.is_skipped && *digits.is_skipped) return;
  const LaneCounters<> counters(dynamic_shared<char>(), sizeof(Key) * kRadix, copies);
  for_each_row_part(stream, [&](const RowPart& part) {
    const Key* row = keys + part.row * stream.run_length;
    const Register<Key> first = field(row[0]);
    counters.clear();
    __syncthreads();
    for_each_vector(stream, part, row, [&]<int N>(int64_t, int64_t, const Vec<Key, N>& vector) {
#pragma unroll
      for (int i = 0; i < N; ++i) count_digits_of<Key>(field(vector[i]), counters);
    });
    publish_digit_counts(counters, part.row, first, digits);
  });
}

// The counts and `varying` must have been cleared.
template <class Key>
void count_digits(const Context& context, const Key* keys, EvenRows rows, BitField<Key> field,
                  const DigitCounts& cleared) {
  constexpr int kSlots = sizeof(Key) * kRadix;
  const Device& device = current_device();
  RowStream stream(sizeof(Key), rows.count, rows.length);
  stream.share_among(device.multiprocessors, kDigitCountThreads / kWarpSize / 2);
  const int64_t digits = min(stream.chunks_per_block, stream.chunks_per_row) * kChunkBytes;
  const int copies = LaneCounters<>::copies_for(kSlots, digits, device.shared_per_block);
  launch<count_digits_kernel<Key>>(
      context, dependent({stream.blocks(), kDigitCountThreads, LaneCounters<>::bytes_for(kSlots, copies)}),
      keys, stream, field, copies, cleared);
}

}  // namespace gpuops
