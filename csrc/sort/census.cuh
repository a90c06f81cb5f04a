// One read of the keys that counts the digits of every pass, and finds the passes that can be skipped.
#pragma once

#include "device/lane_counters.cuh"
#include "device/stream.cuh"
#include "sort/ranking.cuh"
#include "sort/tuning.h"

namespace gpuops::sort {

struct Census {
  int passes;
  uint64_t* counts;    // [row][pass][digit]
  uint64_t* moving;    // Byte p is 1 if, in some row, digit p is not the same in all keys.
  uint32_t* to_sweep;  // How many top digits must be swept before finish.cuh takes over. Null if it cannot.

  // The bytes of `moving` that are left to the finish.
  __device__ uint64_t left_to_finish() const {
    if (!to_sweep) return 0;
    const uint64_t left = *moving & ((uint64_t(1) << 8 * (passes - max(*to_sweep, 1))) - 1);
    return __popcll(left) >= tuning::kLeastFinishedDigits ? left : 0;
  }

  __device__ uint64_t* counts_of(int64_t row, int pass) const {
    return counts + (row * passes + pass) * kRadix;
  }
};

constexpr int kCensusThreads = 1024;

template <class Key>
__global__ __launch_bounds__(kCensusThreads) void census_kernel(const Key* keys, RowStream stream,
                                                                BitField<Key> field, int copies,
                                                                Census census) {
  // Digits past the last pass are all 0. Counting them too is cheaper than asking.
  const LaneCounters<> counters(dynamic_shared<char>(), sizeof(Key) * kRadix, copies);
  for_each_row_part(stream, [&](const RowPart& part) {
    const Key* row = keys + part.row * stream.run_length;
    const Register<Key> first = field(row[0]);
    counters.clear();
    __syncthreads();
    for_each_vector(stream, part, row, [&]<int N>(int64_t, int64_t, const Vec<Key, N>& vector) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const auto words = bit_cast<Vec<uint32_t, sizeof(first) / 4>>(field(vector[i]));
#pragma unroll
        for (int pass = 0; pass < sizeof(Key); ++pass) {
          counters.from(pass * kRadix).add(__byte_perm(words[pass / 4], 0, 0x4440 + pass % 4));
        }
      }
    });
    __syncthreads();
    for (int slot = threadIdx.x; slot < census.passes * kRadix; slot += blockDim.x) {
      const uint32_t total = counters.total(slot);
      if (total == 0) continue;
      const int pass = slot / kRadix;
      atomic_add(census.counts_of(part.row, 0) + slot, total);
      if (uint8_t(slot) != uint8_t(first >> pass * kDigitBits))
        reinterpret_cast<uint8_t*>(census.moving)[pass] = 1;
    }
    __syncthreads();
  });
}

// The census must have been cleared.
template <class Key>
void take_census(Context& context, const Keys& keys, const Census& census) {
  constexpr int kSlots = sizeof(Key) * kRadix;
  const Device& device = current_device();
  RowStream stream(sizeof(Key), keys.rows, keys.length);
  stream.share_among(device.multiprocessors, kCensusThreads / kWarpSize / 2);
  const int64_t digits = min(stream.chunks_per_block, stream.chunks_per_row) * kChunkBytes;
  const int copies = LaneCounters<>::copies_for(kSlots, digits, device.shared_per_block);
  launch<census_kernel<Key>>(
      context, {stream.blocks(), kCensusThreads, LaneCounters<>::bytes_for(kSlots, copies)},
      static_cast<const Key*>(keys.input), stream, BitField<Key>(keys), copies, census);
}

}  // namespace gpuops::sort
