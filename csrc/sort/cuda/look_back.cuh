// How a tile learns where its keys of each digit go: decoupled look-back (Merrill and Garland).
//
// A tile publishes its count of a digit as soon as it has it. Later it walks back over earlier tiles, adding
// their counts, until it meets one that has published where its keys end. Then it publishes that too.
//
// In device/grid/look_back.cuh each block reads every earlier total, which suits one total a tile and not
// 256. The guarantees are the same. Tiles go out by ticket, so a block only waits for blocks that are
// running, and the words are cleared on the stream, so a replayed graph starts afresh.
#pragma once

#include "device/block/ranking.cuh"
#include "sort/cuda/tuning.h"

namespace gpuops::sort {

// Thread d looks after the words of digit d, which are kRadix apart. A word's top byte is a tag that says
// what it holds. Tags rise from pass to pass, so one clearing serves all passes.
class LookBack {
 public:
  __device__ LookBack(uint64_t* words, uint32_t tile, int pass)
      : mine_(words + int64_t(tile) * kRadix + threadIdx.x), count_tag_(2 * pass + 1) {}

  __device__ void publish_count(uint64_t count) const { publish(count_tag_, count); }
  __device__ void publish_end(uint64_t end) const { publish(count_tag_ + 1, end); }

  // Returns where this tile's keys begin. The first of the row's `earlier` tiles publishes only its end.
  __device__ uint64_t find_begin(int earlier) const {
    uint64_t sum = 0;
    for (int distance = 1;;) {
      uint64_t words[tuning::kLookBack];
#pragma unroll
      for (int i = 0; i < tuning::kLookBack; ++i)
        words[i] = load_relaxed(mine_ - int64_t(min(distance + i, earlier)) * kRadix);
#pragma unroll
      for (const uint64_t word : words) {
        const uint32_t tag = word >> kTagShift;
        if (tag < count_tag_) break;
        sum += word;
        if (tag > count_tag_) return sum & ((uint64_t(1) << kTagShift) - 1);
        ++distance;
      }
    }
  }

 private:
  static constexpr int kTagShift = 56;

  __device__ void publish(uint64_t tag, uint64_t value) const {
    store_relaxed(mine_, tag << kTagShift | value);
  }

  uint64_t* mine_;
  uint32_t count_tag_;
};

}  // namespace gpuops::sort
