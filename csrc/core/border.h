// What a filter sees beyond the ends of an axis.
#pragma once

#include "core/common.h"

namespace gpuops {

// Mirrors about the first and last positions, without repeating them, as often as it takes.
template <class Index>
GPUOPS_HD Index mirrored(Index position, std::type_identity_t<Index> size) {
  position = position < 0 ? -position : position;
  if (position < size) return position;
  const Index period = max<Index>(2 * size - 2, 1);
  if (position >= period) position %= period;
  return position < size ? position : period - position;
}

struct BorderRule {
  bool replicates;

  // The position inside that stands for this one.
  template <class Index>
  GPUOPS_HD Index operator()(Index position, std::type_identity_t<Index> size) const {
    return replicates ? clamp(position, 0, size - 1) : mirrored(position, size);
  }
};

}  // namespace gpuops
