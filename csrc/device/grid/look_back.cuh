// Passes totals between tiles: each tile publishes its own, and a warp adds up all those before a given tile.
//
// There is no chain from tile to tile. A block meets its tiles in rising order, so it keeps its sum and reads
// only the totals since its last tile. Lane i always adds tiles i, i + 32, ... one after another, whichever
// block it is in and whatever the timing, so sums of floats have the same bits on every run. Every
// such sum is one and the same expression, with zeros for later tiles, so only a negative total makes it
// fall.
//
// With kMayRestart, a tile may say that sums start afresh from its own total, as ragged rows need.
#pragma once

#include "device/warp/reduce.cuh"

namespace gpuops {

template <class Total, class Carry, bool kMayRestart = false>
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

  __device__ void publish(int tile, Total total, bool restarts = false) const {
    if (lane_index() != 0) return;
    const auto halves = bit_cast<Halves>(total);
#pragma unroll
    for (int i = 0; i < kWordsPerTile; ++i)
      store_relaxed(words_ + int64_t(tile) * kWordsPerTile + i, kPresent | restarts * kRestarts | halves[i]);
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
      if constexpr (kMayRestart) {
        if (!is_window_whole()) continue;
        forget_all_before_restart();
      }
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

  // After `await`: what it would have given for one more tile, with this total.
  __device__ Carry and_then(Total total) const {
    return warp_sum(next_ == end_ ? sum_ + Carry(total) : sum_);
  }

 private:
  using Halves = Vec<uint32_t, kWordsPerTile>;
  static constexpr uint64_t kPresent = uint64_t(1) << 32, kRestarts = kPresent << 1;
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

  __device__ bool is_window_whole() const {
    bool is_whole = true;
#pragma unroll
    for (int k = 0; k < kWindow; ++k) {
#pragma unroll
      for (const uint64_t word : window_[k]) is_whole &= word >= kPresent || k * kWarpSize >= end_ - next_;
    }
    return __all_sync(kAllLanes, is_whole);
  }

  __device__ void forget_all_before_restart() {
    uint32_t kept = UINT32_MAX;  // Tiles, up to the end.
#pragma unroll
    for (int k = 0; k < kWindow; ++k) {
      if (window_[k][0] & kRestarts) kept = end_ - next_ - k * kWarpSize;
    }
    kept = warp_min(kept);
    if (kept == UINT32_MAX) return;
    sum_ = {};
#pragma unroll
    for (int k = 0; k < kWindow; ++k) {
#pragma unroll
      for (uint64_t& word : window_[k]) {
        if (end_ - next_ - k * kWarpSize > int(kept)) word = kPresent;
      }
    }
  }

  uint64_t* words_;
  int first_ = -1, next_ = 0, end_ = 0;
  Carry sum_{};
  uint64_t window_[kWindow][kWordsPerTile];
};

}  // namespace gpuops
