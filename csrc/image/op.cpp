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

// The kernels blur two axes. A volume takes two calls of them: one blurs its slices, and the other blurs down
// an image whose rows are those slices.
class BlurArguments {
 public:
  BlurArguments(const Call& call, const Tensor& image, at::IntArrayRef kernel_size,
                std::string_view padding_mode)
      : axes_(kernel_size.size() == 3 ? 3 : 2), batch_(call, with_checked_slices(call, image)) {
    call.require(kernel_size.size() >= 1 && kernel_size.size() <= 3,
                 "kernel_size must have 1, 2 or 3 entries, got ", kernel_size);
    for (int axis = 0; axis < axes_; ++axis) {
      const int64_t size = kernel_size[axis % kernel_size.size()];
      call.require(size % 2 == 1 && size <= kMaxKernelSize, "kernel_size must be odd and from 1 to ",
                   kMaxKernelSize, ", got ", kernel_size);
      sizes_[axis] = size;
    }
    border_ = checked_border(call, padding_mode);
  }

  void set_sigmas(const Call& call, std::optional<at::ArrayRef<double>> sigma) {
    call.require(!sigma || sigma->size() == 1 || int(sigma->size()) == axes_, "sigma must have 1 or ", axes_,
                 " entries, got ", sigma.value_or(at::ArrayRef<double>{}));
    for (int axis = 0; axis < axes_; ++axis) {
      sigmas_[axis] = sigma ? (*sigma)[axis % sigma->size()] : sizes_[axis] * 0.15 + 0.35;
      call.require(sigmas_[axis] > 0, "sigma must be positive, got ", sigmas_[axis]);
    }
  }

  // `sigma` may be on the host, wherever the image is.
  void set_sigmas(const Call& call, const Tensor& sigma) {
    if (!sigma.is_cpu()) call.require_same_device("sigma", sigma);
    call.real_dtype("sigma", sigma.scalar_type());
    Shape shape = batch_shape();
    shape.push_back(axes_);
    const Tensor all = call.broadcast("sigma", sigma, shape).to(at::kDouble).contiguous();
    const double* sigmas = all.const_data_ptr<double>();
    for (int64_t i = 0; sigma.is_cpu() && i < all.numel(); ++i)
      call.require(sigmas[i] >= 0, "sigma must be positive, or 0 for no blur, got ", sigmas[i]);
    const bool are_shared = sigma.dim() == 0 || sigma.numel() == sigma.size(-1);
    if (sigma.is_cpu() && are_shared && batch_->count > 0) {
      std::copy_n(sigmas, axes_, sigmas_);
    } else {
      own_sigmas_ = all;
    }
  }

  Tensor run(Call& call) const {
    if (axes_ == 2 || batch_->samples() == 0) return blurred(call, batch_, kAcross, sizes_[kAcross]);
    // The samples stay in at least float32 between the two calls, so that they are rounded only once.
    const Tensor& image = batch_.dense();
    const at::ScalarType type = image.scalar_type(), real = type == at::kDouble ? type : at::kFloat;
    Tensor volumes = blurred(call, {call, image.contiguous().to(real)}, kAcross, sizes_[kAcross]);
    volumes = volumes.reshape({batch_->count, 1, batch_->channels, batch_->pixels()});
    volumes = blurred(call, {call, volumes}, kDown, 1).view(image.sizes());
    if (type == real && !batch_->is_interleaved) return volumes;
    return batch_.empty_like(call, type).copy_(image.is_floating_point() ? volumes : volumes.round_());
  }

 private:
  const Tensor& with_checked_slices(const Call& call, const Tensor& image) const {
    call.require(axes_ == 2 || image.dim() >= 3,
                 "image must have the shape [..., D, H, W] for three sizes, got ", image.sizes());
    call.require(axes_ == 2 || double(image.size(-2)) * image.size(-1) <= kMaxSide,
                 "image must have at most 2^29 samples in each slice of a volume, got ", image.sizes());
    return image;
  }

  Shape batch_shape() const { return Shape(batch_.dense().sizes().slice(0, batch_.dense().dim() - 3)); }

  // Blurs across by the sigma of `axis` with a kernel of `size_across`, and down by all that the next axis
  // has.
  Tensor blurred(Call& call, const ImageBatch& batch, int axis, int size_across) const {
    BlurOptions options{
        {size_across, sizes_[axis + 1]}, {sigmas_[axis], sigmas_[axis + 1]}, nullptr, false, border_};
    Tensor pairs;
    if (own_sigmas_.defined()) {
      pairs = axes_ == 2 ? own_sigmas_ : own_sigmas_.narrow(-1, axis, 2).contiguous();
      options.own_sigmas = pairs.const_data_ptr<double>(), options.are_on_host = pairs.is_cpu();
    }
    return batch.map(
        call, [&](const Images& images, void* output) { gaussian_blur(call, images, options, output); });
  }

  int axes_;
  ImageBatch batch_;
  int sizes_[3] = {};  // They are in the order x, y, z, and so are the sigmas.
  double sigmas_[3] = {};
  Tensor own_sigmas_;  // If it is defined, it has the sigmas of each image.
  BorderRule border_;
};

// Sigma is a list of numbers, or a tensor.
template <class Sigma>
Tensor gaussian_blur_op(const Tensor& image, at::IntArrayRef kernel_size, Sigma sigma,
                        std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  BlurArguments blur(call, image, kernel_size, padding_mode);
  blur.set_sigmas(call, sigma);
  return blur.run(call);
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
  library.impl("gaussian_blur", TORCH_FN(gaussian_blur_op<std::optional<at::ArrayRef<double>>>));
  library.impl("gaussian_blur.tensor_sigma", TORCH_FN(gaussian_blur_op<const Tensor&>));
  library.impl("match_template", TORCH_FN(match_template_op));
  library.impl("remove_red_eye", TORCH_FN(remove_red_eye_op));
  library.impl("rgb_to_grayscale", TORCH_FN(rgb_to_grayscale_op));
  library.impl("tone_map", TORCH_FN(tone_map_op));
}

}  // namespace gpuops::image
