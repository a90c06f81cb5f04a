// gaussian_blur.
#pragma once

#include "image/gaussian_blur/blur.h"
#include "image/op.h"

namespace gpuops::image {

inline Tensor gaussian_blur_op(const Tensor& image, at::IntArrayRef kernel_size,
                               std::optional<at::ArrayRef<double>> sigma, std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  const ImageBatch batch("gaussian_blur", call, image);
  call.require(kernel_size.size() == 1 || kernel_size.size() == 2,
               "kernel_size must have 1 or 2 entries, got ", kernel_size);
  call.require(!sigma || sigma->size() == 1 || sigma->size() == 2, "sigma must have 1 or 2 entries, got ",
               sigma.value_or(at::ArrayRef<double>{}));
  call.require(padding_mode == "reflect" || padding_mode == "replicate",
               "padding_mode must be 'reflect' or 'replicate', got '", padding_mode, "'");
  const auto along = [&](size_t axis) {
    const int64_t size = kernel_size[axis % kernel_size.size()];
    call.require(size % 2 == 1 && size <= kMaxKernelSize, "kernel_size must be odd and from 1 to ",
                 kMaxKernelSize, ", got ", kernel_size);
    const double spread = sigma ? (*sigma)[axis % sigma->size()] : size * 0.15 + 0.35;
    call.require(spread > 0, "sigma must be positive, got ", spread);
    return Gaussian(size, spread, batch->dtype);
  };
  const Blur kernels{along(0), along(1), {padding_mode == "replicate"}};
  Tensor blurred = batch.empty_like(call, image.scalar_type());
  if (blurred.numel() > 0) gaussian_blur(call, batch.images(), kernels, blurred.mutable_data_ptr());
  return blurred;
}

}  // namespace gpuops::image
