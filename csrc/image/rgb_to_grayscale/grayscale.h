// The grey of a pixel, the same on both backends.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// In 16 binary places. They add up to 1.
constexpr uint32_t kRedWeight = 19595, kGreenWeight = 38470, kBlueWeight = 7471;

template <class T>
GPUOPS_HD T gray_of(T red, T green, T blue) {
  if constexpr (std::is_integral_v<T>) {
    return T((kRedWeight * red + kGreenWeight * green + kBlueWeight * blue + 0x8000) >>
             16);  // Right for int16 too.
  } else {
    // Around green, so that a grey stays exactly as it is. Infinities would cancel that way.
    using R = Real<T>;
    const R r = red, g = green, b = blue, gray = g + (R(0.299) * (r - g) + R(0.114) * (b - g));
    return T(gray == gray ? gray : r + g + b);
  }
}

// Of three or four channels.
void to_grayscale(Context&, const Images&, void* gray);

}  // namespace gpuops::image
