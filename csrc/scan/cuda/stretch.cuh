// How the threads of a GPU share out one line of a scan.
//
// A *stretch* is some neighbouring elements of a line: those of a tile, a warp or a thread. Its owner scans
// it from the identity, and combines the line's result before the stretch with each of those running totals.
//
// Sums of floats need more care, since they promise never to fall while no element is negative. Threads round
// in different orders, so the last sum of one could exceed the first of the next. Two rules prevent that:
//
// 1. The sums at the ends of stretches come from warp_tree_scan or from the look-back. Those are all one
//    expression, with zeros for what comes later, and so cannot fall.
// 2. A stretch knows the sum after it as well as the sum before, and holds its own sums between the two.
//
// In ragged rows, a *head* is the first element of a segment.
#pragma once

#include <limits>

#include "device/warp/reduce.cuh"
#include "device/warp/scan.cuh"
#include "scan/types.h"

namespace gpuops::scan {

template <class Op, class Total>
constexpr bool kIsFloatSum = std::is_same_v<Op, Add> && std::is_floating_point_v<Total>;

template <class Op, class Total>
constexpr bool kIsIntegerSum = std::is_same_v<Op, Add> && std::is_integral_v<Total>;

// An operator may leave a part of its work to a function `settled`, such as keeping a product in range.
// Between two calls of that, no kernel combines more than about 64 elements or settled totals.
template <class Op, class Total>
__device__ __forceinline__ Total settled(Total total) {
  if constexpr (requires { Op::settled(total); }) return Total(Op::settled(total));
  return total;
}

// The total of some elements, or if there is a head among them, of those from the last head on.
template <class Total, bool kIsRagged = true>
struct Tail {
  Total total;
  bool has_head;
};

template <class Total>
struct Tail<Total, false> {
  Total total;
  static constexpr bool has_head = false;

  Tail() = default;
  __device__ Tail(Total total, bool) : total(total) {}
};

// Returns the tail of all lanes together.
template <class Op, class Total, bool kIsRagged>
__device__ __forceinline__ Tail<Total, kIsRagged> warp_tail(Tail<Total, kIsRagged> own) {
  const uint32_t heads = kIsRagged ? __ballot_sync(kAllLanes, own.has_head) : 0;
  return {warp_reduce(heads >> lane_index() > 1 ? identity<Op, Total>() : own.total, Op{}), heads != 0};
}

template <class Op, class Result, class Total>
struct Stretch {
  Result before, after;  // The line's results on either side.
  Total total;           // Of the stretch's own elements.

  // A stretch whose sums are held to no end, because that end is unknown or is in another segment.
  __device__ static Stretch open(Result before = identity<Op, Result>()) {
    return {before, before, no_total()};
  }

  template <bool kIsRagged>
  __device__ static Stretch of(Tail<Total, kIsRagged> tail, Result before, Result after) {
    return {before, after, tail.has_head ? no_total() : tail.total};
  }

  // Returns the line's result where the stretch's own total has reached `running`. A float sum must have been
  // added up in the order of `total`. Whatever the signs, holding it moves it by no more than its rounding
  // error.
  __device__ Result at(Total running) const {
    const Result result = Op{}(before, Result(running));
    if constexpr (kIsFloatSum<Op, Total>) {
      return (running == total) | ((running < total) & (result > after)) ? after : result;
    } else {
      return result;
    }
  }

 private:
  __device__ static Total no_total() { return std::numeric_limits<Total>::quiet_NaN(); }
};

// A warp walks along a stretch in steps. In each step, every lane takes a stretch of its own.
template <class Op, class Result, class Total, bool kIsRagged>
class WarpWalk {
 public:
  using Part = Stretch<Op, Result, Total>;

  __device__ explicit WarpWalk(Part whole) : whole_(whole), reached_(whole.before) {}

  // All lanes call this together. Each passes the tail of its elements, and gets their stretch.
  __device__ Part step(Tail<Total, kIsRagged> own) {
    const uint32_t heads = kIsRagged ? __ballot_sync(kAllLanes, own.has_head) : 0;
    const uint32_t heads_so_far = heads & (2 * lanes_below() + 1);
    const Total in_step =
        warp_tree_scan<Op>(own.total, kWarpSize, heads_so_far ? 31 - __clz(heads_so_far) : 0);
    const Total running = heads_so_far ? in_step : Op{}(running_, in_step);
    const Result after = heads_so_far ? Result(running) : whole_.at(running);
    const Result before = result_before(after, running, own.total);
    running_ = settled<Op>(shuffle(running, kWarpSize - 1));
    if (heads) whole_ = Part::open();
    return Part::of(own, before, after);
  }

 private:
  // Each lane starts where the lane before it ends, and lane 0 where the last lane ended in the step before.
  __device__ Result result_before(Result after, Total running, Total own) {
    if constexpr (kIsIntegerSum<Op, Total> && !kIsRagged) return whole_.at(running - own);
    const Result before = shuffle(lane_index() == kWarpSize - 1 ? reached_ : after, lane_index() - 1);
    reached_ = after;
    return before;
  }

  Part whole_;
  Result reached_;  // The result after this lane's last stretch.
  Total running_ = identity<Op, Total>();
};

// One thread's scan of N neighbouring elements. Bit i of `heads` is set if element i is a head.
template <class Types, int N>
class ThreadScan {
 public:
  using Op = typename Types::Op;
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  using Out = typename Types::Out;

  __device__ ThreadScan(const Vec<Total, N>& elements, uint32_t heads) : heads_(heads) {
    // A segment starts from the identity, so that no sum is -0.
    running_[0] = is_head(0) ? Op{}(identity<Op, Total>(), elements[0]) : elements[0];
#pragma unroll
    for (int i = 1; i < N; ++i)
      running_[i] = Op{}(is_head(i) ? identity<Op, Total>() : running_[i - 1], elements[i]);
  }

  template <bool kIsRagged>
  __device__ Tail<Total, kIsRagged> tail() const {
    return {settled<Op>(running_[N - 1]), heads_ != 0};
  }

  // `position` is that of the first element in `line`.
  template <class Line>
  __device__ Vec<Out, N> results(Stretch<Op, Base, Total> own, bool is_exclusive, const Line& line,
                                 int64_t position) const {
    Vec<Out, N> results;
    Base before = own.before;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (is_head(i)) before = own.before = identity<Op, Base>();
      const Base after = i == N - 1 ? own.after : own.at(running_[i]);
      results[i] = line.lower(is_exclusive ? before : after, position + i);
      before = after;
    }
    return results;
  }

 private:
  __device__ bool is_head(int i) const { return heads_ >> i & 1; }

  Total running_[N];
  uint32_t heads_;
};

}  // namespace gpuops::scan
