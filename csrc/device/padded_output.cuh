// Pads the rows of an output that come after the last one kept. Their number is read on the device.
#pragma once

#include "core/padded_output.h"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"

namespace gpuops {

// By a whole grid. A row is `units` of Moved.
template <class Moved>
__device__ __forceinline__ void pad(const PaddedOutput& output, int64_t count, int64_t units = 1) {
  const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
  for (int64_t i = min(count, output.size) * units + grid_thread_index(); i < output.size * units;
       i += grid_thread_count()) {
    static_cast<Moved*>(output.data)[i] = fill;
  }
}

// Blocks enough that padding a whole output of `bytes` would run at the memory's speed.
inline int64_t blocks_to_pad(int64_t bytes, int threads) {
  return min(ceil_div(bytes, 32 * threads), current_device().resident_blocks(threads, 0));
}

}  // namespace gpuops
