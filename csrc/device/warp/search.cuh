// A search of sorted data by a whole warp, which probes 32 indices a step. It suits one search of global
// memory whose answer all lanes need, such as the ragged row in which a tile starts. core/search.h has the
// searches by one thread.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops {

// Returns the first of `count` indices at which `holds` is false, or `count`. `holds` must be true at 0 and
// up to some index, and false from there on. `count` is at least 1.
template <class Holds>
__device__ __forceinline__ int64_t warp_search(int64_t count, Holds holds) {
  int64_t last = 0;
  while (count > 1) {
    const int64_t step = ceil_div(count, kWarpSize), offset = lane_index() * step;
    const int64_t advance =
        (__popc(__ballot_sync(kAllLanes, offset < count && holds(last + offset))) - 1) * step;
    last += advance;
    count = min(count - advance, step);
  }
  return last + 1;
}

}  // namespace gpuops
