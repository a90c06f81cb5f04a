// What a filter sees beyond the ends of an axis.
#pragma once

#include "core/common.h"

namespace gpuops {

// Mirrors a position about the first and the last one, without repeating those, until it lies inside.
template <class Index>
GPUOPS_HD Index mirrored(Index position, std::type_identity_t<Index> size) {
  position = position < 0 ? -position : position;
  if (position < size) return position;
  const Index period = max<Index>(2 * size - 2, 1);
  if (position >= period) position %= period;
  return position < size ? position : period - position;
}

struct BorderRule {
  bool replicates;  // If true, the end elements repeat. If false, the axis is mirrored.

  // Returns the position inside the axis that stands for this one.
  template <class Index>
  GPUOPS_HD Index operator()(Index position, std::type_identity_t<Index> size) const {
    return replicates ? clamp(position, 0, size - 1) : mirrored(position, size);
  }
};

}  // namespace gpuops
