// clahe.
#pragma once

#include "image/clahe/clahe.h"
#include "image/equalize/op.h"
#include "image/op.h"

namespace gpuops::image {

inline Tensor clahe_op(const Tensor& image, double clip_limit, at::IntArrayRef grid,
                       std::optional<double> black, std::optional<double> white,
                       std::optional<int64_t> bins) {
  Call call("clahe", "image", image);
  const ImageBatch batch("clahe", call, image);
  call.require(clip_limit >= 0, "clip_limit must be positive, or 0 for no limit, got ", clip_limit);
  call.require(grid.size() == 1 || grid.size() == 2, "grid must have 1 or 2 entries, got ", grid);
  for (const int64_t side : grid) call.require_between("grid", side, 1, kMaxGrid);
  const TileGrid tiles =
      TileGrid::of(max(batch->height, 1), max(batch->width, 1), grid.front(), grid.back(), clip_limit);
  call.require(tiles.area() <= 1 << 30, "grid must make tiles of at most 2^30 pixels, got ", grid,
               " for shape ", image.sizes());
  const Levels levels = checked_levels(call, batch->dtype, black, white);
  call.require_between("bins", bins.value_or(kMaxTileBins), 2, kMaxTileBins);
  const Binning binning{levels.top(), min(levels.top() + 1, bins.value_or(kMaxTileBins))};
  int64_t table_bytes = 0;
  visit_rule(levels.level_type(), tiles, binning, [&]<class Rule>(auto, const Rule& rule) {
    table_bytes = int64_t(tiles.count()) * rule.bins() * sizeof(typename Rule::Entry);
  });
  return map_levels(call, batch, levels, table_bytes,
                    [&](Call& call, const Images& slice, int64_t, void* output) {
                      clahe(call, slice, tiles, binning, output);
                    });
}

}  // namespace gpuops::image
