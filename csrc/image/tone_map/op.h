// tone_map.
#pragma once

#include "image/op.h"
#include "image/tone_map/tone_map.h"

namespace gpuops::image {

inline Tensor tone_map_op(const Tensor& image, int64_t bins) {
  Call call("tone_map", "image", image);
  call.require_dtype(image.is_floating_point(), "image", "float16, bfloat16, float32 or float64", image);
  call.require_between("bins", bins, 1, kMaxToneBins);
  const ImageBatch given("tone_map", call, image);
  call.require(given->channels == 1 || given->channels == 3, "image must have 1 or 3 channels, got shape ",
               image.sizes());
  const auto map = [&](const ImageBatch& batch) {
    return batch.map(call, at::kFloat, bins * 12,
                     [&](Call& call, const Images& slice, int64_t, void* output) {
                       tone_map(call, slice, bins, static_cast<float*>(output));
                     });
  };
  if (given->dtype != DType::kFloat64) return map(given);
  Tensor narrowed = given.empty_like(call, at::kFloat);
  return narrowed.numel() == 0 ? narrowed : map(ImageBatch("tone_map", call, narrowed.copy_(image)));
}

}  // namespace gpuops::image
