// Searches through sorted data in global memory, such as the offsets of ragged rows.
//
// A step of a search waits for memory, and takes as long for several probes as for one. So these probe many
// places at once, where a binary search would probe one. Each takes `holds(index)`, which must be true up to
// some index and false from there on.
#pragma once

#include "device/warp.cuh"

namespace gpuops {

// At how many of `count` indices `holds` does. By one thread, seven probes at a time.
template <class Holds>
__device__ __forceinline__ int64_t partition_point(int64_t count, Holds holds) {
  constexpr int kWays = 8;
  int64_t held = 0;
  while (count > 0) {
    const int64_t step = count / kWays + 1;
    int passed = 0;
#pragma unroll
    for (int way = 1; way < kWays; ++way)
      passed += holds(held + min(way * step, count) - 1) & (way * step <= count);
    held += passed * step;
    count = min(count - passed * step, step - 1);
  }
  return held;
}

// The last of `count` indices at which `holds` does. It holds at 0. By a whole warp, 32 probes at a time.
template <class Holds>
__device__ __forceinline__ int64_t warp_last_where(int64_t count, Holds holds) {
  int64_t last = 0;
  while (count > 1) {
    const int64_t step = ceil_div(count, kWarpSize), offset = lane_index() * step;
    const int64_t advance =
        (__popc(__ballot_sync(kAllLanes, offset < count && holds(last + offset))) - 1) * step;
    last += advance;
    count = min(count - advance, step);
  }
  return last;
}

// The same by one thread, for an answer that is likely to be near 0. `holds` must take any index.
template <class Holds>
__device__ __forceinline__ int64_t gallop_last_where(Holds holds) {
  int64_t last = 0, step = 1;
  while (holds(step)) step *= 16;
  while (step /= 2) last += holds(last + step) ? step : 0;
  return last;
}

}  // namespace gpuops
