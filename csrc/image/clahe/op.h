// clahe.
#pragma once

#include "image/clahe/clahe.h"
#include "image/scale/op.h"

namespace gpuops::image {

// Clipping limits how far contrast grows, so data that fills little of the way from black to white would gain
// little. Integers seldom fill their dtype, and so keep their own range. Floats are taken over [0, 1], unless
// they span as little of it as 12-bit data that was divided by 65535.
inline double least_clahe_span(DType dtype) {
  return dtype == DType::kUInt8 ? 0 : is_float(dtype) ? 1. / 16 : kUnbounded;
}

inline Tensor clahe_op(const Tensor& image, double clip_limit, at::IntArrayRef grid,
                       std::optional<double> black, std::optional<double> white,
                       std::optional<int64_t> bins) {
  Call call("clahe", "image", image);
  const ImageBatch given("clahe", call, image, Dtypes::kNumbers);
  call.require(clip_limit >= 0, "clip_limit must be positive, or 0 for no limit, got ", clip_limit);
  call.require(grid.size() == 1 || grid.size() == 2, "grid must have 1 or 2 entries, got ", grid);
  for (const int64_t side : grid) call.require_between("grid", side, 1, kMaxGrid);
  const TileGrid tiles =
      TileGrid::of(max(given->height, 1), max(given->width, 1), grid.front(), grid.back(), clip_limit);
  call.require(tiles.area() <= 1 << 30, "grid must make tiles of at most 2^30 pixels, got ", grid,
               " for shape ", image.sizes());
  ScaleRule rule = checked_scale_rule(call, given->dtype, black, white);
  call.require_between("bins", bins.value_or(ByteRule::kBins), 2, kMaxTileBins);
  const bool is_uint8 = given->dtype == DType::kUInt8;
  const int used_bins = min(bins.value_or(ByteRule::kBins), is_uint8 ? ByteRule::kBins : kMaxTileBins);
  if (used_bins != ByteRule::kBins) rule.byte_step = 0;
  rule.least_span = least_clahe_span(given->dtype);

  const auto run = [&](const ImageBatch& batch, const Scale* scales) {
    const int64_t table_bytes = int64_t(tiles.count()) * used_bins * (scales ? sizeof(float) : 1);
    return batch.map_planes(
        call, 0, table_bytes, [&](Call& call, const Images& slice, int64_t first, void* output) {
          clahe(call, slice, tiles, {used_bins, scales ? scales + first * slice.channels : nullptr}, output);
        });
  };
  const auto of_bytes = [&](const ImageBatch& bytes) { return run(bytes, nullptr); };
  if (is_uint8 && rule.byte_step > 0) return of_bytes(given);
  return with_sample_dtype("clahe", call, given, [&](const ImageBatch& batch) {
    const Scale* scales = find_scales(call, batch.images(), nullptr, rule);
    const OptionalTensor result = through_bytes("clahe", call, batch, scales, of_bytes);
    return result ? *result : run(batch, scales);
  });
}

}  // namespace gpuops::image
