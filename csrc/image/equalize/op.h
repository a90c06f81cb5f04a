// equalize.
#pragma once

#include "binding/operators.h"
#include "image/equalize/equalize.h"
#include "image/equalize/levels.h"
#include "image/op.h"

namespace gpuops::image {

// Calls `work(integers, output)` on a slice itself or, if it has floats, on their 256 levels.
template <class Work>
void as_integers(Call& call, const Images& slice, void* output, Work work) {
  if (!is_float(slice.dtype)) return work(slice, output);
  uint8_t* before = call.scratch<uint8_t>(slice.samples());
  uint8_t* after = call.scratch<uint8_t>(slice.samples());
  to_levels(call, slice, before);
  Images levels = slice;
  levels.data = before;
  levels.dtype = DType::kUInt8;
  work(levels, after);
  from_levels(call, after, slice.samples(), slice.dtype, output);
}

inline int64_t level_bytes_per_plane(const Images& images) {
  return is_float(images.dtype) ? 2 * images.pixels() : 0;
}

inline Tensor equalize_op(const Tensor& image, const OptionalTensor& mask) {
  Call call("equalize", "image", image);
  const ImageBatch batch("equalize", call, image);
  Tensor counted;
  if (is_given(mask)) {
    call.require_mask(*mask);
    counted = batch.flattened(call.broadcast("mask", *mask, image.sizes()));
  }
  const int64_t levels = batch->dtype == DType::kUInt16 ? kLevels<uint16_t> : kLevels<uint8_t>;
  const int64_t scratch = batch->channels * (levels * 10 + level_bytes_per_plane(batch.images()));
  return batch.map(
      call, image.scalar_type(), scratch, [&](Call& call, const Images& slice, int64_t first, void* output) {
        as_integers(call, slice, output, [&](const Images& integers, void* equalized) {
          const Tensor ids = tensor_of(integers, integers.data,
                                       image.options().dtype(levels == 256 ? at::kByte : at::kUInt16));
          const OptionalTensor selection =
              counted.defined() ? counted.narrow(0, first, slice.count) : OptionalTensor();
          const int64_t rows_and_columns[] = {2, 3};
          const Tensor counts =
              operators::bincount(ids, levels, at::IntArrayRef(rows_and_columns), selection);
          equalize(call, integers, counts.const_data_ptr<int64_t>(), equalized);
        });
      });
}

}  // namespace gpuops::image
