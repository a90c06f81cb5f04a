// equalize.
#pragma once

#include "binding/operators.h"
#include "image/equalize/equalize.h"
#include "image/equalize/levels.h"
#include "image/equalize/ranks.h"
#include "image/scale/op.h"

namespace gpuops::image {

// The `mask` argument, if there is one.
class CountedPixels {
 public:
  CountedPixels(const Call& call, const OptionalTensor& mask, at::IntArrayRef shape) {
    if (!is_given(mask)) return;
    call.require_mask(*mask);
    mask_ = call.broadcast("mask", *mask, shape);
  }

  // The mask of a slice of the batch that starts at image `first`.
  OptionalTensor of(const Images& slice, int64_t first) {
    if (!mask_.defined()) return {};
    mask_ = mask_.reshape({-1, slice.channels, slice.height, slice.width});  // Only the first slice may copy.
    return mask_.narrow(0, first, slice.count);
  }

  // The same as planar bytes, or null. They last until the next call.
  const uint8_t* bytes_of(const Images& slice, int64_t first) {
    if (!mask_.defined()) return nullptr;
    dense_ = of(slice, first)->contiguous();
    return static_cast<const uint8_t*>(dense_.const_data_ptr());
  }

 private:
  Tensor mask_, dense_;
};

// Returns a histogram for each plane of `bins`, which is in the slice's layout.
inline Tensor count_planes(const Images& slice, const void* bins, const at::TensorOptions& options,
                           int length, const OptionalTensor& mask) {
  const int64_t rows_and_columns[] = {2, 3};
  return operators::bincount(tensor_of(slice, bins, options), length, at::IntArrayRef(rows_and_columns),
                             mask);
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

inline Tensor equalize_levels(const Call& call, const ImageBatch& batch, const Levels& levels,
                              CountedPixels& counted) {
  const int top = levels.top(), length = table_length(levels.level_type(), top);
  if (batch->pixels() <= kMaxSide &&
      prefers("equalize.planes.sparse", are_planes_sparse(batch.images(), length))) {
    return map_levels(call, batch, levels, 0,
                      [&](Call& call, const Images& slice, int64_t first, void* output) {
                        equalize_sparse(call, slice, top, counted.bytes_of(slice, first), output);
                      });
  }
  settle_for("equalize.planes.dense");
  const int64_t table_bytes = length * (sizeof(int64_t) + width_of(levels.level_type()));
  const auto options = batch.dense().options().dtype(levels.are_bytes() ? at::kByte : at::kUInt16);
  return map_levels(
      call, batch, levels, table_bytes, [&](Call& call, const Images& slice, int64_t first, void* output) {
        const Tensor counts = count_planes(slice, slice.data, options, length, counted.of(slice, first));
        equalize(call, slice, top, counts.const_data_ptr<int64_t>(), output);
      });
}

inline Tensor equalize_floats(Call& call, const ImageBatch& batch, const ScaleRule& rule,
                              CountedPixels& counted) {
  const Scale* all_scales = find_scales(call, batch.images(), counted.bytes_of(batch.images(), 0), rule);
  const auto of_bytes = [&](const ImageBatch& bytes) {
    return equalize_levels(call, bytes, {DType::kUInt8, 0, UINT8_MAX}, counted);
  };
  if (const OptionalTensor result = through_bytes("equalize", call, batch, all_scales, of_bytes))
    return *result;
  const int length = 1 << rank_bin_bits(batch.images());
  const auto options = batch.dense().options().dtype(at::kUInt16);
  return batch.map_planes(
      call, batch->pixels() * sizeof(uint16_t), length * (sizeof(int64_t) + 2 * sizeof(float)),
      [&](Call& call, const Images& slice, int64_t first, void* output) {
        const Scale* scales = all_scales + first * slice.channels;
        uint16_t* bins = call.scratch<uint16_t>(slice.samples());
        find_rank_bins(call, slice, scales, bins);
        const Tensor counts = count_planes(slice, bins, options, length, counted.of(slice, first));
        equalize_by_ranks(call, slice, scales, counts.const_data_ptr<int64_t>(), output);
      });
}

inline Tensor equalize_op(const Tensor& image, const OptionalTensor& mask, std::optional<double> black,
                          std::optional<double> white) {
  Call call("equalize", "image", image);
  const ImageBatch given("equalize", call, image, Dtypes::kNumbers);
  const ScaleRule rule = checked_scale_rule(call, given->dtype, black, white);
  CountedPixels counted(call, mask, image.sizes());
  return with_sample_dtype("equalize", call, given, [&](const ImageBatch& batch) {
    if (is_float(batch->dtype)) return equalize_floats(call, batch, rule, counted);
    const Levels levels{batch->dtype, int(black.value_or(rule.usual.low)),
                        int(white.value_or(rule.usual.high))};
    return equalize_levels(call, batch, levels, counted);
  });
}

}  // namespace gpuops::image
