// Scans across a warp, with any operator of core/binary_ops.h. All lanes call them together.
//
// The earlier value is always on the left, so the operator need not commute. `width`, a power of two, splits
// the warp into groups of neighbouring lanes that are scanned apart. There are two scans, of five steps each:
//
// - warp_inclusive_scan is Kogge and Stone's, and the usual choice. Each lane combines its value with that of
//   the lane 1 before it, then 2, 4, 8 and 16 before. warp_scan is made of it.
// - warp_tree_scan is Sklansky's. In groups of 2 lanes, then 4, 8, 16 and 32, the upper half takes in the
//   total of the lower half. Every lane's result is then grouped as in warp_reduce. So sums of floats that
//   are not negative never fall from lane to lane, and the last one has the bits of warp_sum.
#pragma once

#include "core/binary_ops.h"
#include "device/warp/lanes.cuh"

namespace gpuops {

template <class T>
struct Prefix {
  T before;  // The values of all earlier threads, combined.
  T total;   // The values of all threads, combined.
};

template <class Op = Add, class T>
__device__ __forceinline__ T warp_inclusive_scan(T value, int width = kWarpSize) {
  const int position = lane_index() & (width - 1);
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= width) break;
    const T earlier = shuffle_up(value, distance, width);
    if (position >= distance) value = Op{}(earlier, value);
  }
  return value;
}

template <class Op = Add, class T>
__device__ __forceinline__ Prefix<T> warp_scan(T value, int width = kWarpSize) {
  const T inclusive = warp_inclusive_scan<Op>(value, width);
  const T total = shuffle(inclusive, width - 1, width);
  // Subtracting saves a shuffle. With floats it would lose a small sum that precedes a large value.
  if constexpr (std::is_same_v<Op, Add> && std::is_integral_v<T>) {
    return {T(inclusive - value), total};
  } else {
    const T shifted = shuffle_up(inclusive, 1, width);
    return {(lane_index() & (width - 1)) == 0 ? Op::template identity<T>() : shifted, total};
  }
}

// An inclusive scan that goes back only as far as lane `first`. Each lane may have its own `first`, which is
// the lane at which its segment starts. With segments, `width` must be the whole warp.
template <class Op = Add, class T>
__device__ __forceinline__ T warp_tree_scan(T value, int width = kWarpSize, int first = 0) {
#pragma unroll
  for (int half = 1; half < kWarpSize; half *= 2) {
    if (half >= width) break;
    const T lower_half = shuffle(value, half - 1, 2 * half);
    if ((lane_index() & half) && (first == 0 || (lane_index() & -half) > first))
      value = Op{}(lower_half, value);
  }
  return value;
}

}  // namespace gpuops
