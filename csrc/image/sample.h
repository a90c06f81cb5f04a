// The types of samples, and arithmetic on them that gives the same result on both backends.
#pragma once

#include "image/api.h"

namespace gpuops::image {

// These call `f` with a value of the sample type, as `visit_dtype` does.
template <class F>
void visit_unsigned_sample(DType dtype, F&& f) {
  return dtype == DType::kUInt8 ? f(uint8_t{}) : f(uint16_t{});
}

template <class F>
void visit_integer_sample(DType dtype, F&& f) {
  return dtype == DType::kInt16 ? f(int16_t{}) : visit_unsigned_sample(dtype, f);
}

template <class F>
void visit_sample(DType dtype, F&& f) {
  return is_float(dtype) ? visit_float_dtype(dtype, f) : visit_integer_sample(dtype, f);
}

// The type in which samples are computed.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
constexpr int kLevels = 1 << 8 * sizeof(T);

// The bin of a sample, and how far through that bin it lies.
struct BinPosition {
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
