// Pads the rows of an output that come after the last one kept. Their number is read on the device.
#pragma once

#include "core/padded_output.h"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"

namespace gpuops {

// All threads of a grid call this. `count` rows were kept, and each row is `units` values of type Moved.
template <class Moved>
__device__ __forceinline__ void pad(const PaddedOutput& output, int64_t count, int64_t units = 1) {
  const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
  for (int64_t i = min(count, output.size) * units + grid_thread_index(); i < output.size * units;
       i += grid_thread_count()) {
    static_cast<Moved*>(output.data)[i] = fill;
  }
}

// Returns enough blocks to pad a whole output of `bytes` at the memory's speed.
inline int64_t blocks_to_pad(int64_t bytes, int threads) {
  return min(ceil_div(bytes, 32 * threads), current_device().resident_blocks(threads, 0));
}

}  // namespace gpuops
