// Running sums of floats that never fall, however a line is shared out among threads.
//
// Threads round in different orders, so the last sum of one may exceed the first of the next. Two rules
// prevent that. Sums across lanes or tiles are all one expression, with zeros for what comes later, so they
// cannot fall. They mark the ends of stretches, and the sums within a stretch are then held to its ends.
//
// In ragged rows, a *head* is the first element of a segment.
#pragma once

#include <limits>

#include "device/rounding.cuh"
#include "device/warp/reduce.cuh"

namespace gpuops::scan {

// Neighbouring elements that add up to `total`, with the line's sums before and after them.
template <class Sum, class Total>
struct Stretch {
  Sum before, after;
  Total total;

  // One that has no sum to end on, since its segment ends within it.
  __device__ static Stretch open(Sum before = 0) { return {before, before, kNoTotal}; }

  // The line's sum where the stretch's own has reached `running`, which must add up in the order of `total`.
  // Whatever the signs, this moves a sum by no more than its rounding error.
  __device__ Sum at(Total running) const {
    const Sum sum = before + Sum(running);
    if constexpr (std::is_integral_v<Total>) {
      return sum;
    } else {
      return (running == total) | ((running < total) & (sum > after)) ? after : sum;
    }
  }

  static constexpr Total kNoTotal = std::numeric_limits<Total>::quiet_NaN();
};

// The sum of some elements, or if there is a head among them, of those from the last head on.
template <class Total, bool kIsRagged = true>
struct Tail {
  Total sum;
  bool has_head;
};

template <class Total>
struct Tail<Total, false> {
  Total sum;
  static constexpr bool has_head = false;

  Tail() = default;
  __device__ Tail(Total sum, bool) : sum(sum) {}
};

template <class Sum, class Total, bool kIsRagged>
__device__ __forceinline__ Stretch<Sum, Total> stretch_of(Tail<Total, kIsRagged> tail, Sum before,
                                                          Sum after) {
  return {before, after, tail.has_head ? Stretch<Sum, Total>::kNoTotal : tail.sum};
}

// The sum over this lane and those before it, back to lane `first`, in groups of `width` lanes. This is
// Sklansky's scan, which adds up in the tree of `warp_sum`.
template <class T>
__device__ __forceinline__ T rising_sum(T value, int first = 0, int width = kWarpSize) {
#pragma unroll
  for (int half = 1; half < kWarpSize; half *= 2) {
    if (half >= width) break;
    const T lower_half = shuffle(value, half - 1, 2 * half);
    if ((lane_index() & half) && (first == 0 || (lane_index() & -half) > first)) value = lower_half + value;
  }
  return value;
}

// Of all lanes.
template <class Total, bool kIsRagged>
__device__ __forceinline__ Tail<Total, kIsRagged> warp_tail(Tail<Total, kIsRagged> own) {
  const uint32_t heads = kIsRagged ? __ballot_sync(kAllLanes, own.has_head) : 0;
  return {warp_sum(heads >> lane_index() > 1 ? Total(0) : own.sum), heads != 0};
}

// A warp's way along a stretch. At each step, every lane takes a part of it.
template <class Sum, class Total, bool kIsRagged>
class WarpWalk {
 public:
  using Part = Stretch<Sum, Total>;

  __device__ explicit WarpWalk(Part whole) : whole_(whole), reached_(whole.before) {}

  __device__ Part step(Tail<Total, kIsRagged> own) {
    const uint32_t heads = kIsRagged ? __ballot_sync(kAllLanes, own.has_head) : 0;
    const uint32_t heads_so_far = heads & (2 * lanes_below() + 1);
    const Total in_step = rising_sum(own.sum, heads_so_far ? 31 - __clz(heads_so_far) : 0);
    const Total running = heads_so_far ? in_step : running_ + in_step;
    const Sum after = heads_so_far ? Sum(running) : whole_.at(running);
    const Sum before = sum_before(after, running, own.sum);
    running_ = shuffle(running, kWarpSize - 1);
    if (heads) whole_ = Part::open();
    return stretch_of(own, before, after);
  }

 private:
  __device__ Sum sum_before(Sum after, Total running, Total own) {
    if constexpr (std::is_integral_v<Total> && !kIsRagged) return whole_.at(running - own);
    const Sum before = shuffle(lane_index() == kWarpSize - 1 ? reached_ : after, lane_index() - 1);
    reached_ = after;
    return before;
  }

  Part whole_;
  Sum reached_;  // After this lane's last part.
  Total running_ = 0;
};

// N neighbouring elements in one thread. Bit i of `heads` is set if element i is one.
template <class Types, int N>
class Run {
 public:
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  using Out = typename Types::Out;

  template <class Element>
  __device__ Run(const Vec<Element, N>& elements, uint32_t heads) : heads_(heads) {
    running_[0] = is_head(0) ? Total(0) + Total(elements[0]) : Total(elements[0]);  // No sum is -0.
#pragma unroll
    for (int i = 1; i < N; ++i) running_[i] = (is_head(i) ? 0 : running_[i - 1]) + Total(elements[i]);
  }

  template <bool kIsRagged>
  __device__ Tail<Total, kIsRagged> tail() const {
    return {running_[N - 1], heads_ != 0};
  }

  __device__ Vec<Out, N> sums(Stretch<Base, Total> own, bool is_exclusive) const {
    Vec<Out, N> sums;
    Base before = own.before;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (is_head(i)) before = own.before = 0;
      const Base after = i == N - 1 ? own.after : own.at(running_[i]);
      sums[i] = rounded_to<Out>(is_exclusive ? before : after);
      before = after;
    }
    return sums;
  }

 private:
  __device__ bool is_head(int i) const { return heads_ >> i & 1; }

  Total running_[N];
  uint32_t heads_;
};

}  // namespace gpuops::scan
