// The GPU's methods of erosion and dilation. All are made of `window_maxima` (window_maxima.cuh).
//
//   tiles        filter both axes of a 2-D box in shared memory, with one pass over the image.
//   lines        filter one axis in global memory. They take the depth of volumes, and sides of any length.
//   footprints   take the maximum over each vertical run of a footprint, from a tile in shared memory.
#pragma once

#include "morphology/box.h"

namespace gpuops::morphology {

// tiles.cu. Each says whether a tile can hold the halo of this reach.
bool fits_down_a_tile(DType, Reach);
bool fits_across_a_tile(Reach);
void filter_in_tiles(Context&, const Filter&, const BoxPass&);

// lines.cu. The first filters only down the planes, and the second only across.
void filter_columns(Context&, const Filter&, const BoxPass&);
void filter_rows(Context&, const Filter&, const BoxPass&);

// footprints.cu.
void filter_by_footprint(Context&, const Filter&);

}  // namespace gpuops::morphology
