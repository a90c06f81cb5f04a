// Ragged rows: segment i of a flat array is [offset(i), offset(i + 1)).
//
// The offsets are the user's, and on a GPU nobody has checked them. Clamping keeps them inside the array, but
// they may still fall, so a kernel must survive segments that overlap or end before they start.
#pragma once

#include "core/indices.h"

namespace gpuops {

struct Segments {
  ConstIndices offsets;  // There are `count + 1`. If there are none, this is null and `count` is 0.
  int64_t count, elements;

  // `i` is from 0 to `count`. Elements before the first offset or after the last are in no segment.
  GPUOPS_HD int64_t offset(int64_t i) const { return offsets ? clamp(offsets[i], 0, elements) : 0; }
};

}  // namespace gpuops
