// The CPU's methods of erosion and dilation, and the step that they share.
#pragma once

#include "morphology/box.h"

namespace gpuops::morphology {

void filter_in_bands(const Filter&, const BoxPass&);
void filter_by_footprint(const Filter&);

// Each key is the maximum of a window. This joins each of the first `count` with the one that lies `distance`
// further on, which lengthens its window by that distance.
template <class Key>
void lengthen_windows(Key* keys, int64_t count, int64_t distance) {
#pragma GCC ivdep  // A key is read before it is written.
  for (int64_t i = 0; i < count; ++i) keys[i] = max(keys[i], keys[i + distance]);
}

}  // namespace gpuops::morphology
