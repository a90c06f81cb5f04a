// An operator that does not commute, and is exact: composing the maps x -> scale * x + shift, modulo 2^32.
#pragma once

#include "probes.h"

namespace probes {

struct alignas(8) Affine {
  uint32_t scale, shift;
};

struct Compose {
  static constexpr bool kCommutes = false;
  template <class T>
  GPUOPS_HD static constexpr T identity() {
    return {1, 0};
  }
  GPUOPS_HD Affine operator()(Affine earlier, Affine later) const {
    return {later.scale * earlier.scale, later.scale * earlier.shift + later.shift};
  }
};

}  // namespace probes
