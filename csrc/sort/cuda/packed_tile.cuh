// A warp's stable sort of a tile of whole rows, up to 1,024 keys in all.
//
// The network of device/warp/sort.cuh sorts one word for each key, however wide the key is. The word is a
// 22-bit *digest* above the key's 10-bit position in the tile. Each row owns a range of digests, 4,096 for
// each of its keys, and a key's digest is interpolated in that range between the tile's least and greatest
// key. So one run of the network sorts all the rows, but for the few keys that differ and yet share a digest.
// Those are put in order afterwards.
#pragma once

#include "device/block/sort.cuh"
#include "device/warp/reduce.cuh"
#include "device/warp/sort.cuh"
#include "sort/api.h"
#include "sort/cuda/tuning.h"

namespace gpuops::sort {

constexpr int kWordsOfLane = 32, kWordsOfWarp = kWordsOfLane * kWarpSize;

// The slots that a row fills in the sorted tile.
struct RowSlots {
  uint32_t first, length;
};

template <class Key>
class PackedTile {
  using Word = Register<Key>;
  static constexpr int kPositionBits = 10, kBitsPerKey = 32 - 2 * kPositionBits;
  static_assert(kWordsOfWarp == 1 << kPositionBits);

 public:
  // In shared memory.
  struct Storage {
    uint32_t words[kWordsOfWarp + kWarpSize];  // A gap after each lane's puts them in different banks.
    Key keys[kWordsOfWarp];
  };

  __device__ PackedTile(Storage& shared, const BitField<Key>& field) : shared_(shared), field_(field) {}

  // `read(position)` gives a key. All lanes call `slots_of(k, position)` together, for position 32 k + lane.
  // A row's positions must rise along it.
  template <class Read, class SlotsOf>
  __device__ void sort(int size, Read read, SlotsOf slots_of) const {
    Word ordered[kWordsOfLane], least = ~Word(0), greatest = 0;
#pragma unroll
    for (int k = 0; k < kWordsOfLane; ++k) ordered[k] = read(min(position_at(k), size - 1));
#pragma unroll
    for (int k = 0; k < kWordsOfLane; ++k) {
      shared_.keys[position_at(k)] = ordered[k];
      ordered[k] = field_(ordered[k]);
      least = min(least, ordered[k]), greatest = max(greatest, ordered[k]);
    }
    least = warp_min(least);
    const Word range = warp_max(greatest) - least;
    const int scale = sizeof(Word) == 8 ? __clzll(range | 1) : __clz(range | 1);

    uint32_t words[kWordsOfLane];
#pragma unroll
    for (int k = 0; k < kWordsOfLane; ++k) {
      const RowSlots row = slots_of(k, position_at(k));
      const uint32_t fraction = (ordered[k] - least) << scale >> (8 * sizeof(Word) - 32);
      const uint32_t digest = (row.first << kBitsPerKey) + __umulhi(fraction, row.length << kBitsPerKey);
      words[k] = position_at(k) < size ? digest << kPositionBits | position_at(k) : UINT32_MAX;
    }
    warp_sort(words);

    uint32_t alike = 0;  // Bit k: word k and the next share a digest.
    const uint32_t of_next_lane = shuffle(words[0], lane_index() + 1);
#pragma unroll
    for (int k = 0; k < kWordsOfLane; ++k) {
      word_at(lane_index() * kWordsOfLane + k) = words[k];
      if (share_digest(words[k], k + 1 < kWordsOfLane ? words[k + 1] : of_next_lane)) alike |= 1u << k;
    }
    __syncwarp();
    const int pairs = clamp(size - 1 - lane_index() * kWordsOfLane, 0, kWordsOfLane);
    if (range >> kBitsPerKey && !exchange_neighbours(alike & uint32_t((uint64_t(1) << pairs) - 1))) {
      // The keys crowd together, far from some outlier, so they are sorted by all their bits.
      bitonic_network<Sorters::kWarp>(size,
                                      [&](int low, int high) { put_in_order(word_at(low), word_at(high)); });
    }
  }

  __device__ uint32_t position_in(int slot) const { return word_at(slot) % kWordsOfWarp; }
  __device__ Key key_at(uint32_t position) const { return shared_.keys[position]; }

 private:
  __device__ static int position_at(int k) { return k * kWarpSize + lane_index(); }
  __device__ static bool share_digest(uint32_t a, uint32_t b) { return (a ^ b) < kWordsOfWarp; }
  __device__ uint32_t& word_at(uint32_t slot) const { return shared_.words[slot + slot / kWordsOfLane]; }

  // Compares two words by their whole keys, and returns whether it exchanged them.
  __device__ bool put_in_order(uint32_t& low, uint32_t& high) const {
    const uint32_t a = low, b = high;
    const Word of_a = field_(key_at(a % kWordsOfWarp)), of_b = field_(key_at(b % kWordsOfWarp));
    const bool is_reversed = share_digest(a, b) && of_a != of_b ? of_a > of_b : a > b;
    if (is_reversed) low = b, high = a;
    return is_reversed;
  }

  // This is an odd-even transposition sort that looks only at neighbours which share a digest, and then only
  // at those next to an exchange. It returns false if it is taking too long.
  __device__ bool exchange_neighbours(uint32_t alike) const {
    uint32_t in_doubt = alike, turn = 0x55555555;
    for (int steps = 0; __any_sync(kAllLanes, in_doubt); turn = ~turn) {
      const int most_pairs = warp_max(uint32_t(__popc(in_doubt & turn)));
      if ((steps += 1 + most_pairs) > tuning::kMostExchangeSteps) return false;
      uint32_t exchanged = 0;
      for (uint32_t pairs = in_doubt & turn; pairs; pairs &= pairs - 1) {
        const uint32_t k = __ffs(pairs) - 1, slot = lane_index() * kWordsOfLane + k;
        exchanged |= uint32_t(put_in_order(word_at(slot), word_at(slot + 1))) << k;
      }
      __syncwarp();
      const uint32_t before = shuffle(exchanged, lane_index() - 1),
                     after = shuffle(exchanged, lane_index() + 1);
      const uint32_t disturbed = exchanged << 1 | before >> 31 | exchanged >> 1 | after << 31;
      in_doubt = (in_doubt & ~turn | disturbed) & alike;
    }
    return true;
  }

  Storage& shared_;
  const BitField<Key>& field_;
};

}  // namespace gpuops::sort
