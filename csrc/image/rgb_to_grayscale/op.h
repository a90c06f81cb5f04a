// rgb_to_grayscale.
#pragma once

#include "image/op.h"
#include "image/rgb_to_grayscale/grayscale.h"

namespace gpuops::image {

inline Tensor rgb_to_grayscale_op(const Tensor& image) {
  Call call("rgb_to_grayscale", "image", image);
  const ImageBatch batch("rgb_to_grayscale", call, image);
  call.require(batch->channels == 1 || batch->channels == 3 || batch->channels == 4,
               "image must have 1, 3 or 4 channels, got shape ", image.sizes());
  Shape shape(image.sizes());
  shape.end()[-3] = 1;
  Tensor gray = call.empty(shape, image.scalar_type());
  if (batch->channels == 1) return gray.copy_(batch.dense());
  if (gray.numel() > 0) to_grayscale(call, batch.images(), gray.mutable_data_ptr());
  return gray;
}

}  // namespace gpuops::image
