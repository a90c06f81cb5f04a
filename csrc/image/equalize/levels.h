// Floats pass through equalize and clahe as 256 levels.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// These two round as torchvision's `to_dtype` does, except that values outside [0, 1] do not wrap around.
template <class T>
struct ToLevels {
  const T* samples;

  GPUOPS_HD auto operator()(int64_t) const {
    return [samples = samples](int64_t i) {
      const Real<T> scaled = T(Real<T>(samples[i]) * Real<T>(255.999));
      return uint8_t(int(min(scaled > 0 ? scaled : 0, 255)));
    };
  }
};

template <class T>
struct FromLevels {
  const uint8_t* levels;

  GPUOPS_HD auto operator()(int64_t) const {
    return [levels = levels](int64_t i) { return T(Real<T>(levels[i]) * Real<T>(1. / 255)); };
  }
};

void to_levels(Context&, const Images&, uint8_t* levels);
void from_levels(Context&, const uint8_t* levels, int64_t count, DType, void* samples);

}  // namespace gpuops::image
