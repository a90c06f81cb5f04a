// From the histogram of a plane of levels to its look-up table.
#pragma once

#include <numeric>

#include "image/sample.h"

namespace gpuops::image {

// `below` samples are darker than `level`, and `below_brightest` are darker than the brightest.
template <class T>
GPUOPS_HD T equalized_level(int level, uint64_t below, uint64_t below_brightest, uint32_t top) {
  // Bytes take the whole-number step of PIL and torchvision. It would be 0 or 1 for most 16-bit images.
  const uint64_t step = sizeof(T) == 1 ? below_brightest / top : below_brightest;
  const uint64_t scaled = sizeof(T) == 1 ? below : below * top;
  return T(step == 0 ? level : min((scaled + step / 2) / step, top));
}

// How many samples of a histogram on the host lie below its last bin that is not empty.
inline uint64_t count_below_brightest(const int64_t* counts, int length) {
  int brightest = length - 1;
  while (brightest > 0 && counts[brightest] == 0) --brightest;
  return std::accumulate(counts, counts + brightest, uint64_t(0));
}

// The length of a histogram, and of a table.
GPUOPS_HD int table_length(DType dtype, int top) {
  return dtype == DType::kUInt8 ? kLevels<uint8_t> : top + 1;
}

// Looks each sample up in the table of its plane.
template <class T>
struct LookUp {
  Images images;
  const T* tables;
  int64_t length;

  GPUOPS_HD auto operator()(int64_t row) const {
    const uint32_t channels = images.pixel_stride();
    const T* samples = images.as<T>() + row * images.row_length();
    const T* table = tables + row / images.height * channels * length;
    return [=, length = length](uint32_t i) {
      return table[(channels == 1 ? 0 : i % channels) * length + samples[i]];
    };
  }
};

// `counts` has a histogram for each plane.
void equalize(Context&, const Images&, int top, const int64_t* counts, void* equalized);

// A small plane has most levels empty. These mark the ones that it has in a bitmap, and keep a counter for
// each of those alone. `mask` is planar, or null.
bool are_planes_sparse(const Images&, int levels);
void equalize_sparse(Context&, const Images&, int top, const uint8_t* mask, void* equalized);

}  // namespace gpuops::image
