// The first of two passes over items that each have any number of outputs, such as a mask or counts.
//
// It notes where the outputs of every group of 512 bytes of items start, which takes 1.6% of the items' size.
// The second pass then needs no waiting, and can share its work out as it likes.
#pragma once

#include "core/mailbox.h"
#include "core/padded_output.h"
#include "device/grid/tile_pipeline.cuh"
#include "device/warp/reduce.cuh"

namespace gpuops {

// A group is one vector for each lane of a warp.
template <class T>
struct ItemGroups {
  static constexpr int kVectorSize = FullVec<T>::kSize, kSize = kWarpSize * kVectorSize;

  const T* items;
  int64_t length;
  int phase;

  ItemGroups(const void* items, int64_t length)
      : items(static_cast<const T*>(items)), length(length), phase(phase_of(this->items)) {}

  int64_t count() const { return length ? ceil_div(phase + length, kSize) : 0; }
  __device__ int64_t first_item(int64_t group) const { return group * kSize - phase; }

  // Returns this lane's part of a group. What lies outside the input is zero.
  __device__ FullVec<T> load(int64_t group) const {
    return vector_from(first_item(group) + lane_index() * kVectorSize);
  }

  // `first` is a whole number of vectors from a group's start.
  __device__ FullVec<T> vector_from(int64_t first) const {
    if (first >= 0 && first + kVectorSize <= length)
      return *reinterpret_cast<const FullVec<T>*>(items + first);
    FullVec<T> vector;
#pragma unroll
    for (int i = 0; i < kVectorSize; ++i)
      vector[i] = first + i >= 0 && first + i < length ? items[first + i] : 0;
    return vector;
  }
};

// `weigh(vector)` is the number of outputs of a vector of items.
template <class T, class TotalType, class CarryType, class Weigh>
struct OffsetsJob {
  using Element = T;
  using Staged = Chunk<T>;
  using Total = TotalType;
  using Carry = CarryType;
  using Carries = pipeline::ScannedCarries<Total, Carry>;
  static constexpr int kGroups = Chunk<T>::kVectors;

  const T* input;
  ItemGroups<T> groups;
  Weigh weigh;
  int64_t* starts;
  CountTarget total;

  // Leaves each group's start within the chunk, in place of the items.
  __device__ Total reduce(Chunk<T>& chunk, Span) const {
    Total sum{}, mine{};
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      if (group == lane_index()) mine = sum;
      sum = sum + warp_sum<Total>(weigh(chunk.vectors[group][lane_index()]));
    }
    if (lane_index() < kGroups) start_in_chunk(chunk) = mine;
    return sum;
  }

  __device__ void emit(Chunk<T>& chunk, Span span, Carry before, Total own) const {
    const int64_t group = uint64_t(span.origin + groups.phase) / ItemGroups<T>::kSize + lane_index();
    if (lane_index() * ItemGroups<T>::kSize < span.end)
      starts[group] = bit_cast<int64_t>(before + Carry(start_in_chunk(chunk)));
    if (span.origin + span.end == groups.length && lane_index() == 0)
      total.set(bit_cast<int64_t>(before + Carry(own)));
  }

  __device__ static Total& start_in_chunk(Chunk<T>& chunk) {
    return reinterpret_cast<Total&>(chunk.vectors[0][lane_index()]);
  }
};

// The outputs of a tile are counted in Total, and those of all tiles in Carry, which has 8 bytes.
template <class Total, class Carry, class T, class Weigh>
GroupOffsets find_offsets(Context& context, const ItemGroups<T>& groups, Weigh weigh, CountTarget total) {
  int64_t* starts = context.scratch<int64_t>(groups.count());
  if (groups.length > 0) {
    run_pipeline(context, OffsetsJob<T, Total, Carry, Weigh>{groups.items, groups, weigh, starts, total}, 1,
                 groups.length, groups.phase);
  } else {
    clear(context, total.on_device, 1);
    if (total.for_host) total.for_host->post(0);
  }
  return {starts, groups.count(), total.on_device};
}

}  // namespace gpuops
