// CUDA's own barrier across a grid, to which the three rules of barrier.cuh apply too.
//
// The driver lends it its counter, so it wins where sync_blocks would need a memset of its own. But it can
// join only the whole grid, and its header adds 1.5 s to the compilation of each source that includes it.
#pragma once

#include <cooperative_groups.h>

namespace gpuops {

__device__ __forceinline__ void sync_grid() { cooperative_groups::this_grid().sync(); }

}  // namespace gpuops
