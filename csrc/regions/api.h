// Connected regions and distances in images and volumes, on pointers.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/window.h"

namespace gpuops::regions {

// Every pixel of an image may be a region of its own, and labels are int32.
constexpr int64_t kMaxLabelledPixels = INT32_MAX;

// The longest side of an image whose distances are taken.
constexpr int64_t kMaxSide = 1 << 30;

// Contiguous images or volumes, with at least one pixel.
struct Images {
  const void* data;
  DType dtype;
  int64_t count;
  Extent extent;

  int64_t pixels() const { return count * extent.size(); }
};

// The distance between neighbouring pixels along each axis. Each is positive and finite.
struct Spacing {
  double depth = 1, height = 1, width = 1;
};

// Joins the neighbours that have one nonzero value, where neighbours differ by 1 in up to `connectivity`
// coordinates. Each image's regions are numbered from 1 in the order of their first pixels, and zeros get 0.
// `counts` gets the number of regions in each image.
inline Entry<void(Context&, const Images&, int connectivity, int32_t* labels, int64_t* counts)> label_regions{
    "regions", "label_regions"};

// Writes each pixel's Euclidean distance to the nearest zero of its image, or infinity if there is none.
inline Entry<void(Context&, const Images&, Spacing, float* distances)> measure_distances{"regions",
                                                                                         "measure_distances"};

}  // namespace gpuops::regions
