// The steps that only the CPU's dispatch file calls. The headers beside api.h declare those of both backends.
#pragma once

#include "image/clahe.h"

namespace gpuops::image {

// scale.cpp. The first writes the levels of the images, and returns false unless all are 8-bit pictures
// without NaN. The second turns levels into samples of `dtype` again.
bool narrow_to_bytes(const Images&, const Scale*, uint8_t* levels);
void widen_bytes(Context&, const Images& levels, const Scale&, DType dtype, void* samples);

// clahe.cpp
void make_tile_tables(const ClaheJob&);

}  // namespace gpuops::image
