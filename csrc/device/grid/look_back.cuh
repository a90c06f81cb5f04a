// Passes totals between the tiles of a scan, with any operator of core/binary_ops.h. Each tile publishes its
// own total, and a warp combines the totals of all the tiles before a given one.
//
// There is no chain from tile to tile. A block meets its tiles in rising order, so it keeps what it has
// combined, and reads only the totals since its last tile. Lane i reads tiles i, i + 32, and so on:
//
//   lane       0   1  ...  31
//   tiles      0   1  ...  31       An operator that commutes goes down each column, in its lane, and
//             32  33  ...  63       then once across the warp. Any other must keep the order of the
//             64  65                tiles, and so goes across the warp for each row in turn.
//
// Either way the calls are grouped alike in every block and whatever the timing, so floats have the same bits
// on every run. All prefixes of a sum are one and the same expression, with zeros for the later tiles. So a
// prefix can be less than an earlier one only if some total is negative.
//
// With kMayRestart, a tile may say that the scan starts afresh from its own total, as ragged rows need.
#pragma once

#include "device/warp/reduce.cuh"

namespace gpuops {

// `Total` is the type of one tile's total, and `Carry`, which may be wider, is the type in which totals are
// combined. All lanes of one warp call each method together.
template <class Total, class Carry, class Op = Add, bool kMayRestart = false>
class TilePrefix {
 public:
  // Half of each word is data, and half says that the data is there. The words must have been cleared.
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
    if (first != first_) first_ = first, next_ = first + lane_index(), combined_ = nothing();
    end_ = end;
    load_window();
  }

  // Returns the totals of the tiles that were last requested, combined.
  __device__ Carry await() {
    for (;; load_window()) {
      if constexpr (kMayRestart || !Op::kCommutes) {
        if (!is_window_whole()) continue;
      }
      if constexpr (kMayRestart) forget_all_before_restart();
      if constexpr (Op::kCommutes) {
        combine_down_columns();
        if (__all_sync(kAllLanes, next_ >= end_)) return warp_reduce(combined_, Op{});
      } else {
#pragma unroll
        for (const Words& words : window_) {
          const Carry row = warp_reduce(next_ < end_ ? total_in(words) : nothing(), Op{});
          // A row that is not full is read again, once it has more tiles.
          if (end_ - (next_ - lane_index()) < kWarpSize) return Op{}(combined_, row);
          combined_ = Op{}(combined_, row);
          next_ += kWarpSize;
        }
      }
    }
  }

  // After `await`, this returns exactly what that would have returned for one more tile, with this total.
  __device__ Carry and_then(Total total) const
    requires(Op::kCommutes)
  {
    return warp_reduce(next_ == end_ ? Op{}(combined_, Carry(total)) : combined_, Op{});
  }

 private:
  using Halves = Vec<uint32_t, kWordsPerTile>;
  using Words = uint64_t[kWordsPerTile];
  static constexpr uint64_t kPresent = uint64_t(1) << 32, kRestarts = kPresent << 1;
  // Twelve rows of 32 tiles hold somewhat more tiles than there are blocks. Of a total with over two words,
  // so many would not fit in registers.
  static constexpr int kWindow = kWordsPerTile <= 2 ? 12 : 4;

  __device__ static Carry nothing() { return Op::template identity<Carry>(); }

  __device__ static Carry total_in(const Words& words) {
    Halves halves;
#pragma unroll
    for (int i = 0; i < kWordsPerTile; ++i) halves[i] = words[i];
    return Carry(bit_cast<Total>(halves));
  }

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

  // Each lane goes as far as its first total that is missing.
  __device__ void combine_down_columns() {
#pragma unroll
    for (const Words& words : window_) {
      bool is_present = true;
#pragma unroll
      for (const uint64_t word : words) is_present &= word >= kPresent;
      if (!is_present) break;
      combined_ = Op{}(combined_, total_in(words));
      next_ += kWarpSize;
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
    uint32_t kept = UINT32_MAX;  // The number of tiles from the last restart to the end.
#pragma unroll
    for (int k = 0; k < kWindow; ++k) {
      if (window_[k][0] & kRestarts) kept = end_ - next_ - k * kWarpSize;
    }
    kept = warp_min(kept);
    if (kept == UINT32_MAX) return;
    combined_ = nothing();
    const auto identity = bit_cast<Halves>(Op::template identity<Total>());
#pragma unroll
    for (int k = 0; k < kWindow; ++k) {
#pragma unroll
      for (int i = 0; i < kWordsPerTile; ++i) {
        if (end_ - next_ - k * kWarpSize > int(kept)) window_[k][i] = kPresent | identity[i];
      }
    }
  }

  uint64_t* words_;
  int first_ = -1, end_ = 0;
  int next_ = 0;  // This lane's first tile that is not in `combined_`.
  Carry combined_ = nothing();
  Words window_[kWindow];
};

}  // namespace gpuops
