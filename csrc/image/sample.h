// Arithmetic on single samples and coordinates, the same on both backends.
#pragma once

#include "core/border.h"
#include "image/image.h"

namespace gpuops::image {

// What samples are computed in.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
constexpr int kLevels = 1 << 8 * sizeof(T);

// Where a sample lies among the bins of a histogram.
struct BinPlace {
  int bin;
  float fraction;
};

// A product that is never fused into a sum, so that the GPU rounds as the CPU does.
GPUOPS_HD float product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

GPUOPS_HD double product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

// Integers round to nearest, ties to even. The value must be in their range.
template <class T>
GPUOPS_HD T to_sample(Real<T> value) {
  if constexpr (std::is_integral_v<T>) {
    return T(bit_cast<uint32_t>(value + 0x1.8p23f));  // The sum has the integer in its low bits.
  } else {
    return T(value);
  }
}

// The same for a sum of so many terms that its rounding may have taken it out of an integer's range.
template <class T>
GPUOPS_HD T to_sample_clamped(Real<T> value) {
  if constexpr (std::is_integral_v<T>) {
    constexpr int kLeast = std::is_signed_v<T> ? -kLevels<T> / 2 : 0;
    value = clamp(value, kLeast, kLeast + kLevels<T> - 1);
  }
  return to_sample<T>(value);
}

}  // namespace gpuops::image
