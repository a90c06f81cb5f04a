// equalize.
#pragma once

#include "binding/operators.h"
#include "image/equalize/equalize.h"
#include "image/equalize/levels.h"
#include "image/op.h"

namespace gpuops::image {

// `min` and `max` are the samples of black and white.
inline Levels checked_levels(const Call& call, DType dtype, std::optional<double> min,
                             std::optional<double> max) {
  const Levels usual = Levels::usual_for(dtype);
  const Levels levels{dtype, min.value_or(usual.black), max.value_or(usual.white)};
  for (const auto& [argument, value] : {std::pair("min", levels.black), std::pair("max", levels.white)}) {
    call.require(std::isfinite(value), argument, " must be finite, got ", value);
    call.require(
        is_float(dtype) || (value >= usual.black && value <= usual.white && value == std::floor(value)),
        argument, " must be a whole number from ", usual.black, " to ", usual.white, ", got ", value);
  }
  call.require(levels.black < levels.white, "min must be less than max, got ", levels.black, " and ",
               levels.white);
  return levels;
}

// Calls `work(call, levels, first, output)` for slices of the batch, with levels for samples, in and out.
template <class Work>
Tensor map_levels(const Call& call, const ImageBatch& batch, const Levels& levels, int64_t table_bytes,
                  Work work) {
  const int64_t level_bytes = levels.are_the_samples() ? 0 : batch->pixels() * width_of(levels.level_type());
  return batch.map_planes(call, 2 * level_bytes, table_bytes,
                          [&](Call& call, Images slice, int64_t first, void* output) {
                            if (levels.are_the_samples()) return work(call, slice, first, output);
                            char* before = call.scratch<char>(slice.planes() * level_bytes);
                            char* after = call.scratch<char>(slice.planes() * level_bytes);
                            to_levels(call, levels, slice.data, slice.samples(), before);
                            slice.data = before;
                            slice.dtype = levels.level_type();
                            work(call, slice, first, after);
                            from_levels(call, levels, after, slice.samples(), output);
                          });
}

inline Tensor equalize_op(const Tensor& image, const OptionalTensor& mask, std::optional<double> min,
                          std::optional<double> max) {
  Call call("equalize", "image", image);
  const ImageBatch batch("equalize", call, image);
  const Levels levels = checked_levels(call, batch->dtype, min, max);
  Tensor counted;
  if (is_given(mask)) {
    call.require_mask(*mask);
    counted = call.broadcast("mask", *mask, image.sizes());
  }
  const auto mask_of = [&](const Images& slice, int64_t first) -> OptionalTensor {
    if (!counted.defined()) return {};
    counted =
        counted.reshape({-1, slice.channels, slice.height, slice.width});  // Only the first slice may copy.
    return counted.narrow(0, first, slice.count);
  };

  const int top = levels.top(), length = table_length(levels.level_type(), top);
  if (batch->pixels() <= kMaxSide &&
      prefers("equalize.planes.sparse", are_planes_sparse(batch.images(), length))) {
    return map_levels(
        call, batch, levels, 0, [&](Call& call, const Images& slice, int64_t first, void* output) {
          OptionalTensor selection = mask_of(slice, first);
          if (selection) selection = selection->contiguous();
          equalize_sparse(call, slice, top,
                          selection ? static_cast<const uint8_t*>(selection->const_data_ptr()) : nullptr,
                          output);
        });
  }
  settle_for("equalize.planes.dense");
  const int64_t table_bytes = length * (sizeof(int64_t) + width_of(levels.level_type()));
  return map_levels(
      call, batch, levels, table_bytes, [&](Call& call, const Images& slice, int64_t first, void* output) {
        const Tensor ids =
            tensor_of(slice, slice.data, image.options().dtype(levels.are_bytes() ? at::kByte : at::kUInt16));
        const int64_t rows_and_columns[] = {2, 3};
        const Tensor counts =
            operators::bincount(ids, length, at::IntArrayRef(rows_and_columns), mask_of(slice, first));
        equalize(call, slice, top, counts.const_data_ptr<int64_t>(), output);
      });
}

}  // namespace gpuops::image
