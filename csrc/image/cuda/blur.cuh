// The GPU's methods to blur, and their taps. All add the taps up from first to last, so they agree.
#pragma once

#include "image/blur.h"

namespace gpuops::image {

struct SumInOrder {
  template <class R>
  GPUOPS_HD R operator()(const R* taps, int count) const {
    R sum = 0;
    for (int i = 0; i < count; ++i) sum += taps[i];
    return sum;
  }
};

template <class R>
struct Taps {
  int count;
  const R* values;
};

// Taps in global memory. An image has a row for each axis: their count, and then the taps.
template <class R>
struct TapTable {
  const R* rows;
  int down_start, pitch;  // With a pitch of 0, all images have the same.

  GPUOPS_HD int64_t row_start(Axis axis, int64_t image) const { return image * pitch + axis * down_start; }

  GPUOPS_HD Taps<R> along(Axis axis, int64_t image) const {
    const R* row = rows + row_start(axis, image);
    return {int(row[0]), row + 1};
  }
};

// The taps of each axis are multiplied by one of these powers of two.
struct TapScales {
  float along[2] = {1, 1};
};

template <class R>
GPUOPS_HD void write_taps(const Gaussian& gaussian, float scale, R* taps) {
  gaussian.write_taps(taps, SumInOrder());
  for (int i = 0; i < gaussian.size(); ++i) taps[i] *= scale;
}

// R is float or double.
template <class R>
TapTable<R> make_tap_table(Context&, const Images&, Blur, TapScales = {});

// blur_tiled.cu. Tiles do not take float64, or a halo that leaves them too few outputs.
bool fits_in_tiles(const Images&, const Blur&);
int64_t tiles_per_raster(const Images&, const Blur&);
void blur_in_tiles(Context&, const Images&, const Blur&, void* blurred);

// blur.cu. A block that takes whole rasters holds this many samples, so no raster may be larger.
constexpr int kGroupSamples = 2048;
void blur_whole_rasters(Context&, const Images&, const Blur&, void* blurred);
void blur_as_planes(Context&, const Images&, const Blur&, void* blurred);
void blur_in_two_passes(Context&, const Images&, const Blur&, void* blurred);

}  // namespace gpuops::image
