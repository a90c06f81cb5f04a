// Ragged rows: segment i of a flat array is [offset(i), offset(i + 1)).
//
// The offsets are the user's, and nobody has looked at them. Clamping keeps them inside the array, but they
// may still fall, so a kernel must survive segments that overlap or end before they start.
#pragma once

#include "core/common.h"

namespace gpuops {

struct Segments {
  const void* offsets;  // `count + 1` of them. Null if there are none, and `count` is then 0.
  bool is_wide;         // int64, or else int32.
  int64_t count, elements;

  // For i from 0 to `count`. Elements before the first offset or after the last are in no segment.
  GPUOPS_HD int64_t offset(int64_t i) const {
    if (!offsets) return 0;
    const int64_t given =
        is_wide ? static_cast<const int64_t*>(offsets)[i] : static_cast<const int32_t*>(offsets)[i];
    return clamp(given, 0, elements);
  }
};

}  // namespace gpuops
