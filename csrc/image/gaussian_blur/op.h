// gaussian_blur.
#pragma once

#include "image/gaussian_blur/blur.h"
#include "image/op.h"

namespace gpuops::image {

// It lacks its sigmas.
inline Blur checked_blur(const Call& call, const ImageBatch& batch, at::IntArrayRef kernel_size,
                         std::string_view padding_mode) {
  call.require(kernel_size.size() == 1 || kernel_size.size() == 2,
               "kernel_size must have 1 or 2 entries, got ", kernel_size);
  for (const int64_t size : kernel_size) {
    call.require(size % 2 == 1 && size <= kMaxKernelSize, "kernel_size must be odd and from 1 to ",
                 kMaxKernelSize, ", got ", kernel_size);
  }
  call.require(padding_mode == "reflect" || padding_mode == "replicate",
               "padding_mode must be 'reflect' or 'replicate', got '", padding_mode, "'");
  return {.dtype = batch->dtype,
          .sizes = {int(kernel_size.front()), int(kernel_size.back())},
          .border = {padding_mode == "replicate"}};
}

inline Tensor blurred(const Call& call, const ImageBatch& batch, const Blur& blur) {
  const int64_t tap_bytes =
      blur.own_sigmas ? (blur.sizes[kAcross] + blur.sizes[kDown] + 2) * sizeof(double) : 0;
  return batch.map(call, batch.dense().scalar_type(), tap_bytes,
                   [&](Call& call, const Images& slice, int64_t first, void* output) {
                     gaussian_blur(call, slice, blur.from(first), output);
                   });
}

inline Tensor gaussian_blur_op(const Tensor& image, at::IntArrayRef kernel_size,
                               std::optional<at::ArrayRef<double>> sigma, std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  const ImageBatch batch("gaussian_blur", call, image);
  Blur blur = checked_blur(call, batch, kernel_size, padding_mode);
  call.require(!sigma || sigma->size() == 1 || sigma->size() == 2, "sigma must have 1 or 2 entries, got ",
               sigma.value_or(at::ArrayRef<double>{}));
  for (const Axis axis : {kAcross, kDown}) {
    blur.sigmas[axis] = sigma ? (*sigma)[axis % sigma->size()] : blur.sizes[axis] * 0.15 + 0.35;
    call.require(blur.sigmas[axis] > 0, "sigma must be positive, got ", blur.sigmas[axis]);
  }
  return blurred(call, batch, blur);
}

// `sigma` may be on the host, wherever the image is.
inline Tensor gaussian_blur_each_op(const Tensor& image, at::IntArrayRef kernel_size, const Tensor& sigma,
                                    std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  const ImageBatch batch("gaussian_blur", call, image);
  Blur blur = checked_blur(call, batch, kernel_size, padding_mode);
  if (!sigma.is_cpu()) call.require_same_device("sigma", sigma);
  call.real_dtype("sigma", sigma.scalar_type());
  Shape shape(image.sizes().slice(0, image.dim() - 3));
  shape.push_back(2);
  const Tensor pairs = call.broadcast("sigma", sigma, shape).to(at::kDouble).contiguous();
  const double* sigmas = pairs.const_data_ptr<double>();
  for (int64_t i = 0; sigma.is_cpu() && i < pairs.numel(); ++i)
    call.require(sigmas[i] >= 0, "sigma must be positive, or 0 for no blur, got ", sigmas[i]);
  const bool is_one_pair = sigma.dim() == 0 || sigma.numel() == sigma.size(-1);
  if (sigma.is_cpu() && is_one_pair && batch->count > 0) {
    std::copy_n(sigmas, 2, blur.sigmas);
  } else {
    blur.own_sigmas = sigmas;
    blur.are_on_host = sigma.is_cpu();
  }
  return blurred(call, batch, blur);
}

}  // namespace gpuops::image
