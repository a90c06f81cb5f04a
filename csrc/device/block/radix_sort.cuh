// A block's stable radix sort of up to 2^16 unsigned keys in shared memory. device/block/sort.cuh compares
// all the sorts on chip.
//
// Each key moves with its 16-bit position, back and forth between two copies, in one pass of
// block/ranking.cuh for each byte from the least significant up. A byte that is the same in all keys takes no
// pass. The result is the positions, by which the caller fetches whatever belongs to the keys.
#pragma once

#include "device/block/ranking.cuh"
#include "device/warp/reduce.cuh"

namespace gpuops {

// It takes all of the block's dynamic shared memory: counters, and two copies of the keys and the positions.
template <class Key>
class BlockRadixSort {
 public:
  // `length` is at least 1, and the block has `warps` warps.
  GPUOPS_HD BlockRadixSort(int length, int warps)
      : length_(length), warps_(warps), keys_per_lane_(ceil_div(length, warps * kWarpSize)) {}

  int shared_bytes() const { return warps_ * sizeof(DigitCounters) + size() * kBytesPerKey; }

  // The greatest length that fits in so much shared memory.
  static int capacity_in(int bytes, int warps) {
    const int threads = warps * kWarpSize;
    return (bytes - warps * int(sizeof(DigitCounters))) / (threads * kBytesPerKey) * threads;
  }

  // All threads call this together, and must pass a barrier before they sort again. `key_at(position)` gives
  // a key. Returns the positions in sorted order. With kScansByBlock, which needs at least 256 threads, the
  // whole block scans the counters of a pass; otherwise one warp does, which saves two barriers.
  template <bool kScansByBlock, class KeyAt>
  __device__ __forceinline__ const uint16_t* sort(KeyAt key_at) const {
    DigitCounters* of_warp = dynamic_shared<DigitCounters>();
    Key* keys = reinterpret_cast<Key*>(of_warp + warps_);
    uint16_t* positions = reinterpret_cast<uint16_t*>(keys + 2 * size());
    const Word& varying_bits = load(key_at, keys, positions);

    DigitCounters& counters = of_warp[warp_index()];
    const int first_key = warp_index() * kWarpSize * keys_per_lane_ + lane_index();
    int from = 0;
    for (int shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) {
      if (uint8_t(varying_bits >> shift) == 0) continue;
      const int to = size() - from;
      const Key* my_keys = keys + from + first_key;
      const uint16_t* my_positions = positions + from + first_key;
      clear_by_warp(counters);
#pragma unroll 4
      for (int k = 0; k < keys_per_lane_; ++k)
        atomicAdd(&counters[uint8_t(my_keys[k * kWarpSize] >> shift)], 1);
      __syncthreads();
      if constexpr (kScansByBlock)
        counts_to_slots_by_block(of_warp);
      else if (warp_index() == 0)
        counts_to_slots_by_warp(of_warp);
      __syncthreads();
#pragma unroll 4
      for (int k = 0; k < keys_per_lane_; ++k) {
        const Word key = my_keys[k * kWarpSize];
        const uint16_t position = my_positions[k * kWarpSize];
        const uint32_t slot = to + claim_slot(counters, key >> shift & (kRadix - 1));
        keys[slot] = key;
        positions[slot] = position;
      }
      __syncthreads();
      from = to;
    }
    return positions + from;
  }

 private:
  using Word = Register<Key>;
  static constexpr int kBytesPerKey = 2 * (sizeof(Key) + sizeof(uint16_t));

  GPUOPS_HD int size() const { return warps_ * kWarpSize * keys_per_lane_; }

  // Pads the keys with the greatest value, which a stable sort leaves at the end. Returns the bits in which
  // the real keys differ.
  template <class KeyAt>
  __device__ __forceinline__ const Word& load(KeyAt key_at, Key* keys, uint16_t* positions) const {
    __shared__ Word varying_bits;
    if (threadIdx.x == 0) varying_bits = 0;
    __syncthreads();
    const Word first = key_at(0);
    Word varying = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < size(); i += blockDim.x) {
      const Word key = key_at(min(i, length_ - 1));
      varying |= key ^ first;
      keys[i] = i < length_ ? key : ~Word(0);
      positions[i] = i;
    }
    varying = warp_reduce(varying, BitwiseOr{});
    if (lane_index() == 0) atomic_or(&varying_bits, varying);
    __syncthreads();
    return varying_bits;
  }

  int length_, warps_, keys_per_lane_;
};

}  // namespace gpuops
