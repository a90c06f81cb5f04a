// Equalization of integers of 8 and 16 bits. They are worked on as *levels*: unsigned integers from 0 for
// black to `top` for white. The histogram of a plane gives a table, in which each of its samples is looked
// up.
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

// Returns how many samples of a histogram on the host lie below its last bin that is not empty.
inline uint64_t count_below_brightest(const int64_t* counts, int length) {
  int brightest = length - 1;
  while (brightest > 0 && counts[brightest] == 0) --brightest;
  return std::accumulate(counts, counts + brightest, uint64_t(0));
}

// Returns the length of a histogram, and of a table.
GPUOPS_HD int table_length(DType dtype, int top) {
  return dtype == DType::kUInt8 ? kLevels<uint8_t> : top + 1;
}

// Equalizes levels. `counts` has a histogram for each plane.
void equalize_by_counts(Context&, const Images&, int top, const int64_t* counts, void* equalized);

// Equalizes small planes of levels, in which most levels do not occur. It marks those that do in a bitmap,
// and keeps a counter for each of those alone. `mask` is planar, or null.
void equalize_sparse(Context&, const Images&, int top, const uint8_t* mask, void* equalized);

}  // namespace gpuops::image
