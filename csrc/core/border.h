// What a filter sees beyond the ends of an axis.
//
//   kReflect     c b | a b c | b a
//   kSymmetric   b a | a b c | c b
//   kReplicate   a a | a b c | c c
//   kConstant    0 0 | a b c | 0 0
#pragma once

#include "core/common.h"

namespace gpuops {

// Mirrors a position about the ends of an axis until it lies inside. `repeats` is 1 if the end elements occur
// twice, and 0 if they occur once.
template <class Index>
GPUOPS_HD Index mirrored(Index position, std::type_identity_t<Index> size, int repeats = 0) {
  position = position < 0 ? -position - repeats : position;
  if (position < size) return position;
  const Index period = max<Index>(2 * (size - 1 + repeats), 1);
  if (position >= period) position %= period;
  return position < size ? position : period - repeats - position;
}

enum class Padding : uint8_t { kReflect, kSymmetric, kReplicate, kConstant };

struct BorderRule {
  Padding padding;

  GPUOPS_HD bool is_constant() const { return padding == Padding::kConstant; }

  // Returns the position inside the axis that stands for this one. None stands for a constant, so there it is
  // the nearest position. The caller may read that, and then replaces what `is_constant_at` names.
  template <class Index>
  GPUOPS_HD Index operator()(Index position, std::type_identity_t<Index> size) const {
    return padding >= Padding::kReplicate ? clamp(position, 0, size - 1)
                                          : mirrored(position, size, int(padding));
  }

  template <class Index>
  GPUOPS_HD bool is_constant_at(Index position, std::type_identity_t<Index> size) const {
    return is_constant() && (position < 0 || position >= size);
  }
};

}  // namespace gpuops
