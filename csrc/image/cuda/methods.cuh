// The steps that only the GPU's dispatch file calls. The headers beside api.h declare those of both backends,
// and blur.cuh those of the blur.
#pragma once

#include "image/clahe.h"

namespace gpuops::image {

// equalize.cu. The tables are in scratch. Shared tables take only bytes, with a usual stride (vectors.cuh).
const void* make_level_tables(Context&, const Images&, int top, const int64_t* counts);
void look_up_in_shared_tables(Context&, const Images&, const void* tables, void* equalized);
void look_up_one_by_one(Context&, const Images&, int top, const void* tables, void* equalized);

// clahe.cu. Each tile is counted by `parts` blocks.
int64_t parts_to_fill_the_gpu(const ClaheJob&);
void make_tile_tables(Context&, const ClaheJob&, int64_t parts);
bool can_blend_packed(const ClaheJob&);

// tone_map.cu. It can count up to kMaxSharedToneBins in shared memory.
constexpr int kMaxSharedToneBins = 8192;
void tone_map_slice(Context&, const Images&, int bins, bool counts_on_chip, float* mapped);

}  // namespace gpuops::image
