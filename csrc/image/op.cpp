// The bindings of the image operators.
#include "image/op.h"

#include "binding/window.h"
#include "image/clahe_grid.h"

namespace gpuops::image {
namespace {

Tensor rgb_to_grayscale_op(const Tensor& image) {
  Call call("rgb_to_grayscale", "image", image);
  const ImageBatch batch(call, image);
  call.require(batch->channels == 1 || batch->channels == 3 || batch->channels == 4,
               "image must have 1, 3 or 4 channels, got shape ", image.sizes());
  Shape shape(image.sizes());
  shape.end()[-3] = 1;
  Tensor gray = call.empty(shape, image.scalar_type());
  if (batch->channels == 1) return gray.copy_(batch.dense());
  if (gray.numel() > 0) rgb_to_grayscale(call, batch.images(), gray.mutable_data_ptr());
  return gray;
}

// The caller fills in the sigmas.
BlurOptions checked_blur(const Call& call, at::IntArrayRef kernel_size, std::string_view padding_mode) {
  call.require(kernel_size.size() == 1 || kernel_size.size() == 2,
               "kernel_size must have 1 or 2 entries, got ", kernel_size);
  for (const int64_t size : kernel_size) {
    call.require(size % 2 == 1 && size <= kMaxKernelSize, "kernel_size must be odd and from 1 to ",
                 kMaxKernelSize, ", got ", kernel_size);
  }
  return {.sizes = {int(kernel_size.front()), int(kernel_size.back())},
          .border = checked_border(call, padding_mode)};
}

Tensor blurred(Call& call, const ImageBatch& batch, const BlurOptions& blur) {
  return batch.map(call,
                   [&](const Images& images, void* output) { gaussian_blur(call, images, blur, output); });
}

Tensor gaussian_blur_op(const Tensor& image, at::IntArrayRef kernel_size,
                        std::optional<at::ArrayRef<double>> sigma, std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  const ImageBatch batch(call, image);
  BlurOptions blur = checked_blur(call, kernel_size, padding_mode);
  call.require(!sigma || sigma->size() == 1 || sigma->size() == 2, "sigma must have 1 or 2 entries, got ",
               sigma.value_or(at::ArrayRef<double>{}));
  for (const Axis axis : {kAcross, kDown}) {
    blur.sigmas[axis] = sigma ? (*sigma)[axis % sigma->size()] : blur.sizes[axis] * 0.15 + 0.35;
    call.require(blur.sigmas[axis] > 0, "sigma must be positive, got ", blur.sigmas[axis]);
  }
  return blurred(call, batch, blur);
}

// `sigma` may be on the host, wherever the image is.
Tensor gaussian_blur_each_op(const Tensor& image, at::IntArrayRef kernel_size, const Tensor& sigma,
                             std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  const ImageBatch batch(call, image);
  BlurOptions blur = checked_blur(call, kernel_size, padding_mode);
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

Tensor equalize_op(const Tensor& image, const OptionalTensor& mask, std::optional<double> black,
                   std::optional<double> white) {
  Call call("equalize", "image", image);
  const ImageBatch batch(call, image, Dtypes::kNumbers);
  const Tones tones = checked_tones(call, batch->dtype, black, white);
  Tensor selected;
  Mask counted{};
  if (is_given(mask)) {
    call.require_mask(*mask);
    selected = call.broadcast("mask", *mask, image.sizes())
                   .reshape({batch->count, batch->channels, batch->height, batch->width});
    counted = {static_cast<const uint8_t*>(selected.const_data_ptr()), selected.stride(0), selected.stride(1),
               selected.stride(2), selected.stride(3)};
  }
  return batch.map(
      call, [&](const Images& images, void* output) { equalize(call, images, tones, counted, output); });
}

Tensor clahe_op(const Tensor& image, double clip_limit, at::IntArrayRef grid, std::optional<double> black,
                std::optional<double> white, std::optional<int64_t> bins) {
  Call call("clahe", "image", image);
  const ImageBatch batch(call, image, Dtypes::kNumbers);
  call.require(clip_limit >= 0, "clip_limit must be positive, or 0 for no limit, got ", clip_limit);
  call.require(grid.size() == 1 || grid.size() == 2, "grid must have 1 or 2 entries, got ", grid);
  for (const int64_t side : grid) call.require_between("grid", side, 1, kMaxGrid);
  const ClaheOptions options{clip_limit, int(grid.front()), int(grid.back()), int(bins.value_or(256))};
  call.require(TileGrid::of(max(batch->height, 1), max(batch->width, 1), options).area() <= 1 << 30,
               "grid must make tiles of at most 2^30 pixels, got ", grid, " for shape ", image.sizes());
  const Tones tones = checked_tones(call, batch->dtype, black, white);
  call.require_between("bins", bins.value_or(256), 2, kMaxTileBins);
  return batch.map(call,
                   [&](const Images& images, void* output) { clahe(call, images, tones, options, output); });
}

Tensor tone_map_op(const Tensor& image, int64_t bins) {
  Call call("tone_map", "image", image);
  call.require_dtype(image.is_floating_point(), "image", "float16, bfloat16, float32 or float64", image);
  call.require_between("bins", bins, 1, kMaxToneBins);
  const ImageBatch given(call, image);
  call.require(given->channels == 1 || given->channels == 3, "image must have 1 or 3 channels, got shape ",
               image.sizes());
  const bool needs_narrowing = given->dtype == DType::kFloat64 && given->samples() > 0;
  const ImageBatch& batch = needs_narrowing ? given.converted(call, at::kFloat) : given;
  return batch.map(call, at::kFloat, [&](const Images& images, void* output) {
    tone_map(call, images, bins, static_cast<float*>(output));
  });
}

Tensor match_template_op(const Tensor& image, const Tensor& pattern_tensor) {
  Call call("match_template", "image", image);
  const ImageBatch batch(call, image);
  const PatternArgument pattern(call, batch, pattern_tensor);
  return batch.map(call, at::kFloat, [&](const Images& images, void* output) {
    match_template(call, images, pattern.get(), static_cast<float*>(output));
  });
}

Tensor remove_red_eye_op(const Tensor& image, const Tensor& pattern_tensor, int64_t candidates,
                         int64_t radius, double min_score) {
  Call call("remove_red_eye", "image", image);
  const ImageBatch batch(call, image);
  call.require(batch->channels == 3, "image must have 3 channels, got shape ", image.sizes());
  const PatternArgument pattern(call, batch, pattern_tensor);
  call.require(candidates >= 0, "candidates must be at least 0, got ", candidates);
  call.require(radius >= 0, "radius must be at least 0, got ", radius);
  call.require(min_score == min_score, "min_score must be a number, got nan");
  Tensor repainted = batch.empty_like(call, image.scalar_type()).copy_(batch.dense());
  if (repainted.numel() > 0 && candidates > 0)
    remove_red_eye(call, batch.images(), pattern.get(), {candidates, radius, min_score},
                   repainted.mutable_data_ptr());
  return repainted;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("clahe", TORCH_FN(clahe_op));
  library.impl("equalize", TORCH_FN(equalize_op));
  library.impl("gaussian_blur", TORCH_FN(gaussian_blur_op));
  library.impl("gaussian_blur.tensor_sigma", TORCH_FN(gaussian_blur_each_op));
  library.impl("match_template", TORCH_FN(match_template_op));
  library.impl("remove_red_eye", TORCH_FN(remove_red_eye_op));
  library.impl("rgb_to_grayscale", TORCH_FN(rgb_to_grayscale_op));
  library.impl("tone_map", TORCH_FN(tone_map_op));
}

}  // namespace gpuops::image
