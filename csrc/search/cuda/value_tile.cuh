// A warp's share of the values of a search. Lane i holds the bounds of values i, i + 32, i + 64 and so on.
//
// Values and positions are each touched once, so they pass through L2 first in line for eviction. That leaves
// the cache to the rows that are searched.
#pragma once

#include "device/warp/lanes.cuh"
#include "search/searcher.h"

namespace gpuops::search {

template <class Bits, int N>
class ValueTile {
 public:
  using Word = Register<Bits>;
  static constexpr int kSize = N * kWarpSize;

  Word bounds[N];

  // The tile starts at value `first` of all rows. Whatever lies at or past `end` repeats the last value.
  __device__ __forceinline__ ValueTile(const Searcher<Bits>& job, int64_t first, int64_t end)
      : job_(job), first_(first), count_(min(end - first, kSize)) {
    if (!job.is_mixed()) {
      const Bits* values = static_cast<const Bits*>(job.values.data) + first;
      load([&](int i) { return __ldcs(values + offset_of(i)); },
           [&](Bits bits) { return job.bound_of(bits); });
    } else {
      load([&](int i) { return bits_at(job.values, job.value_width, index_of(i)); },
           [&](uint64_t bits) { return job.bound_of_any(bits); });
    }
  }

  __device__ int64_t index_of(int i) const { return first_ + offset_of(i); }

  // A binary search of global memory. It moves each cursor past those of its next `length` elements that are
  // below its bound. The searches take their steps together, so that their loads overlap.
  __device__ __forceinline__ void advance(const Bits* (&cursors)[N], int64_t length) const {
    for (int64_t outcomes = length + 1, half; outcomes > 1; outcomes -= half) {
      half = outcomes >> 1;
#pragma unroll
      for (int i = 0; i < N; ++i)
        cursors[i] += job_.keys(__ldg(cursors[i] + half - 1)) < bounds[i] ? half : 0;
    }
  }

  // `position_of(i)` is the number of keys below bounds[i].
  template <class PositionOf>
  __device__ __forceinline__ void store(PositionOf position_of) const {
    job_.positions.width == 8 ? store_as<long long>(position_of) : store_as<int>(position_of);
  }

 private:
  __device__ int offset_of(int i) const { return min(i * kWarpSize + lane_index(), count_ - 1); }

  template <class Read, class ToBound>
  __device__ __forceinline__ void load(Read read, ToBound to_bound) {
    decltype(read(0)) loaded[N];
#pragma unroll
    for (int i = 0; i < N; ++i) loaded[i] = read(i);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Bound<Word> bound = to_bound(loaded[i]);
      bounds[i] = bound.key, passing_all_ |= bound.passes_all << i;
    }
  }

  template <class Index, class PositionOf>
  __device__ __forceinline__ void store_as(PositionOf position_of) const {
    Index* own = static_cast<Index*>(job_.positions.data) + first_ + lane_index();
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i * kWarpSize + lane_index() < count_)
        __stcs(own + i * kWarpSize,
               passing_all_ >> i & 1 ? Index(job_.sorted.length) : Index(position_of(i)));
    }
  }

  const Searcher<Bits>& job_;
  int64_t first_;
  int count_;
  uint32_t passing_all_ = 0;
};

}  // namespace gpuops::search
