// clahe.
#pragma once

#include "image/clahe/clahe.h"
#include "image/equalize/op.h"
#include "image/op.h"

namespace gpuops::image {

inline Tensor clahe_op(const Tensor& image, double clip_limit, at::IntArrayRef grid) {
  Call call("clahe", "image", image);
  const ImageBatch batch("clahe", call, image);
  call.require(clip_limit >= 0, "clip_limit must be positive, or 0 for no limit, got ", clip_limit);
  call.require(grid.size() == 1 || grid.size() == 2, "grid must have 1 or 2 entries, got ", grid);
  for (const int64_t side : grid) call.require_between("grid", side, 1, kMaxGrid);
  const TileGrid tiles =
      TileGrid::of(max(batch->height, 1), max(batch->width, 1), grid.front(), grid.back(), clip_limit);
  call.require(tiles.area() <= 1 << 30, "grid must make tiles of at most 2^30 pixels, got ", grid,
               " for shape ", image.sizes());
  const int64_t table_bytes =
      batch->dtype == DType::kUInt16 ? TileRule<uint16_t>::kBins * sizeof(float) : 256;
  const int64_t scratch =
      batch->channels * (tiles.count() * table_bytes + level_bytes_per_plane(batch.images()));
  return batch.map(call, image.scalar_type(), scratch,
                   [&](Call& call, const Images& slice, int64_t, void* output) {
                     as_integers(call, slice, output, [&](const Images& integers, void* equalized) {
                       clahe(call, integers, tiles, equalized);
                     });
                   });
}

}  // namespace gpuops::image
