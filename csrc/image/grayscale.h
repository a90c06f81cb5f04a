// The grey of a pixel, the same on both backends.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// The weights have 16 fraction bits, and add up to 1.
constexpr uint32_t kRedWeight = 19595, kGreenWeight = 38470, kBlueWeight = 7471;

template <class T>
GPUOPS_HD T gray_of(T red, T green, T blue) {
  if constexpr (std::is_integral_v<T>) {
    // The unsigned sum wraps round for negative samples, and its low 32 bits are still right.
    return T((kRedWeight * red + kGreenWeight * green + kBlueWeight * blue + 0x8000) >> 16);
  } else {
    // Differences from green keep a grey exact. Infinities cancel in them, and so get the plain sum.
    using R = Real<T>;
    const R r = red, g = green, b = blue, gray = g + (R(0.299) * (r - g) + R(0.114) * (b - g));
    return T(gray == gray ? gray : r + g + b);
  }
}

}  // namespace gpuops::image
