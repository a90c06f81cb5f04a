// Starts a SegmentCursor in the middle of the entries.
#pragma once

#include "device/warp/search.cuh"
#include "reduce/keys.h"

namespace gpuops::reduce {

// All lanes call this with the warp's first entry, and find its segment together. Each then goes on alone.
__device__ __forceinline__ SegmentCursor warp_cursor_at(const Segments& segments, int64_t entry) {
  const auto are_passed = [&](int64_t offsets) {
    return offsets == 0 || segments.offset(offsets - 1) <= entry;
  };
  return {segments, warp_search(segments.count + 2, are_passed) - 1};
}

}  // namespace gpuops::reduce
