// Passes totals between tiles: each tile publishes its own, and a warp adds up all those before a given tile.
//
// There is no chain from tile to tile. A block meets its tiles in rising order, so it keeps its sum and reads
// only the totals since its last tile. Lane i always adds tiles i, i + 32, ... one after another, whichever
// block it is in and whatever the timing, so sums of floats have the same bits on every run.
#pragma once

#include "device/warp.cuh"

namespace gpuops {

template <class Total, class Carry>
class TilePrefix {
 public:
  // Half of each word is data, and half says that it is there. The words must have been cleared.
  static constexpr int kWordsPerTile = sizeof(Total) / 4;

  __device__ explicit TilePrefix(uint64_t* words) : words_(words) {}

  __device__ void clear(int first_tile, int tiles) const {
    for (int i = lane_index(); i < tiles * kWordsPerTile; i += kWarpSize)
      store_relaxed(words_ + first_tile * kWordsPerTile + i, 0);
    __syncwarp();
  }

  __device__ void publish(int tile, Total total) const {
    if (lane_index() != 0) return;
    const auto halves = bit_cast<Halves>(total);
#pragma unroll
    for (int i = 0; i < kWordsPerTile; ++i)
      store_relaxed(words_ + int64_t(tile) * kWordsPerTile + i, kPresent | halves[i]);
  }

  // Starts to read the totals of tiles [first, end). Loads return in order, so waiting for these at once
  // would also wait for every copy of data that is under way.
  __device__ void request(int first, int end) {
    if (first != first_) first_ = first, next_ = first + lane_index(), sum_ = {};
    end_ = end;
    load_window();
  }

  // The sum of the tiles last requested.
  __device__ Carry await() {
    for (;; load_window()) {
#pragma unroll
      for (const auto& words : window_) {
        Halves halves;
        bool is_present = true;
#pragma unroll
        for (int i = 0; i < kWordsPerTile; ++i) halves[i] = words[i], is_present &= words[i] >= kPresent;
        if (!is_present) break;
        sum_ = sum_ + Carry(bit_cast<Total>(halves));
        next_ += kWarpSize;
      }
      if (__all_sync(kAllLanes, next_ >= end_)) return warp_sum(sum_);
    }
  }

 private:
  using Halves = Vec<uint32_t, kWordsPerTile>;
  static constexpr uint64_t kPresent = uint64_t(1) << 32;
  static constexpr int kWindow = 12;  // Times 32, somewhat more tiles than there are blocks.

  __device__ void load_window() {
    const uint64_t* mine = words_ + int64_t(next_) * kWordsPerTile;
#pragma unroll
    for (int k = 0; k < kWindow; ++k) {
#pragma unroll
      for (int i = 0; i < kWordsPerTile; ++i) {
        window_[k][i] =
            k * kWarpSize < end_ - next_ ? load_relaxed(mine + k * kWarpSize * kWordsPerTile + i) : 0;
      }
    }
  }

  uint64_t* words_;
  int first_ = -1, next_ = 0, end_ = 0;
  Carry sum_{};
  uint64_t window_[kWindow][kWordsPerTile];
};

}  // namespace gpuops
