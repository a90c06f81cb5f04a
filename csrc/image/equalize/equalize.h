// From the histogram of a plane to its look-up table.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// `below` samples are darker than `level`, and `below_top` are darker than the brightest.
template <class T>
GPUOPS_HD T equalized_level(int level, uint64_t below, uint64_t below_top) {
  constexpr uint64_t kTop = kLevels<T> - 1;
  // Bytes take the whole-number step of PIL and torchvision. It would be 0 or 1 for most 16-bit images.
  const uint64_t step = sizeof(T) == 1 ? below_top / kTop : below_top;
  const uint64_t scaled = sizeof(T) == 1 ? below : below * kTop;
  return T(step == 0 ? level : min((scaled + step / 2) / step, kTop));
}

// Looks each sample up in the table of its plane.
template <class T>
struct LookUp {
  Images images;
  const T* tables;

  GPUOPS_HD auto operator()(int64_t row) const {
    const uint32_t channels = images.pixel_stride();
    const T* samples = images.as<T>() + row * images.row_length();
    const T* table = tables + row / images.height * channels * kLevels<T>;
    return [=](uint32_t i) {
      return table[int64_t(channels == 1 ? 0 : i % channels) * kLevels<T> + samples[i]];
    };
  }
};

// Of integers. `counts` has every level of every plane.
void equalize(Context&, const Images&, const int64_t* counts, void* equalized);

}  // namespace gpuops::image
