// The probe of the searches by a thread and by a warp. A warp takes each key.
#include "device/launch.cuh"
#include "device/warp/search.cuh"
#include "searches.h"

namespace probes {
namespace {

__global__ void search_kernel(const int64_t* sorted, int64_t count, const int64_t* keys, int64_t* found) {
  const IsAtMost holds{sorted, count, keys[blockIdx.x]};
  const int64_t by_warp = holds(0) ? warp_search(count, holds) : 0;
  if (lane_index() != kWarpSize - 1) return;
  search_each_way(holds, found + 4 * blockIdx.x);
  found[4 * blockIdx.x + 3] = by_warp;
}

PROBE(search) {
  launch<search_kernel>(context, {a.numbers[1], kWarpSize}, a.as<int64_t>(0), a.numbers[0], a.as<int64_t>(1),
                        a.as<int64_t>(2));
}

}  // namespace
}  // namespace probes
