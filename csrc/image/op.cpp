// The image operators: from tensors to dense batches, and the pipelines that use other families.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>

#include "binding/call.h"
#include "image/correlation.h"
#include "image/equalization.h"
#include "image/gaussian.h"
#include "image/tone_curve.h"

namespace gpuops::image {
namespace {

// A batch is worked on in slices that need about this much scratch, or one image's.
constexpr int64_t kSliceScratchBytes = 256 << 20;

// The `image` argument, dense. It is copied only if it is neither planar nor channels-last.
class Batch {
 public:
  Batch(const char* name, const Call& call, const Tensor& image) : name_(name), shape_(image.sizes()) {
    const at::ScalarType type = image.scalar_type();
    const bool is_sample = type == at::kByte || type == at::kUInt16 || type == at::kHalf ||
                           type == at::kBFloat16 || type == at::kFloat || type == at::kDouble;
    call.require_dtype(is_sample, "image", "uint8, uint16, float16, bfloat16, float32 or float64", image);
    call.require(image.dim() >= 3, "image must have the shape [..., C, H, W], got ", image.sizes());
    const int64_t channels = image.size(-3), height = image.size(-2), width = image.size(-1);
    // The fake kernels have the same rule.
    const bool is_interleaved = channels > 1 && image.stride(-3) > 0 && image.stride(-3) < image.stride(-1);
    call.require(
        max(max(channels, height), width) <= kMaxSide && width * (is_interleaved ? channels : 1) <= kMaxSide,
        "image must have at most 2^29 channels, rows, and samples in a row, got ", image.sizes());
    dense_ = is_interleaved ? image.movedim(-3, -1).contiguous().movedim(-1, -3) : image.contiguous();
    images_ = {.data = dense_.const_data_ptr(),
               .dtype = call.real_dtype("image", type),
               .count = c10::multiply_integers(shape_.begin(), shape_.end() - 3),
               .channels = int(channels),
               .height = int(height),
               .width = int(width),
               .is_interleaved = is_interleaved};
  }

  const Images& images() const { return images_; }
  const Images* operator->() const { return &images_; }

  // A result in the same memory format.
  Tensor empty_like(const Call& call, at::ScalarType type) const {
    if (!images_.is_interleaved) return call.empty(shape_, type);
    Shape shape = shape_;
    std::rotate(shape.end() - 3, shape.end() - 2, shape.end());
    return call.empty(shape, type).movedim(-1, -3);
  }

  // A tensor of the batch's shape as [N, C, H, W].
  Tensor flattened(const Tensor& tensor) const {
    return tensor.reshape({images_.count, images_.channels, images_.height, images_.width});
  }

  // Calls `work(call, slice, first, output)` for slices of the batch, from image `first` on. Each has a call
  // of its own, which frees its scratch.
  template <class Work>
  Tensor map(const Call& call, at::ScalarType type, int64_t scratch_per_image, Work work) const {
    Tensor result = empty_like(call, type);
    if (result.numel() == 0) return result;
    const int64_t step = max(kSliceScratchBytes / max(scratch_per_image, 1), 1);
    for (int64_t first = 0; first < images_.count; first += step) {
      Call slice_call(name_, "image", dense_);
      const int64_t start = images_.image_start(first);
      Images slice = images_;
      slice.data = images_.as<char>() + start * dense_.element_size();
      slice.count = min(step, images_.count - first);
      work(slice_call, slice, first,
           static_cast<char*>(result.mutable_data_ptr()) + start * result.element_size());
    }
    return result;
  }

  const Tensor& dense() const { return dense_; }

 private:
  const char* name_;
  Shape shape_;
  Tensor dense_;
  Images images_;
};

// Memory in the layout of `images` as a tensor again, for another operator to use.
Tensor tensor_of(const Images& images, const void* data, const at::TensorOptions& options) {
  const int64_t sizes[] = {images.count, images.channels, images.height, images.width};
  const int64_t strides[] = {images.image_start(1), images.channel_stride(), images.row_length(),
                             images.pixel_stride()};
  return at::for_blob(const_cast<void*>(data), sizes)
      .strides(at::IntArrayRef(strides))
      .options(options)
      .target_device(options.device())
      .make_tensor();
}

// Another family's operator. Its library is loaded by its first call.
torch::jit::Stack call_operator(const char* name, torch::jit::Stack arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(arguments);
  return arguments;
}

Tensor rgb_to_grayscale(const Tensor& image) {
  Call call("rgb_to_grayscale", "image", image);
  const Batch batch("rgb_to_grayscale", call, image);
  call.require(batch->channels == 1 || batch->channels == 3 || batch->channels == 4,
               "image must have 1, 3 or 4 channels, got shape ", image.sizes());
  Shape shape(image.sizes());
  shape.end()[-3] = 1;
  Tensor gray = call.empty(shape, image.scalar_type());
  if (batch->channels == 1) return gray.copy_(batch.dense());
  if (gray.numel() > 0) to_grayscale(call, batch.images(), gray.mutable_data_ptr());
  return gray;
}

Tensor blur(const Tensor& image, at::IntArrayRef kernel_size, std::optional<at::ArrayRef<double>> sigma,
            std::string_view padding_mode) {
  Call call("gaussian_blur", "image", image);
  const Batch batch("gaussian_blur", call, image);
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

int64_t level_bytes_per_plane(const Images& images) {
  return is_float(images.dtype) ? 2 * images.pixels() : 0;
}

Tensor equalize_planes(const Tensor& image, const OptionalTensor& mask) {
  Call call("equalize", "image", image);
  const Batch batch("equalize", call, image);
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
          const c10::IValue selection =
              counted.defined() ? counted.narrow(0, first, slice.count) : c10::IValue();
          const Tensor counts = call_operator("gpuops::bincount", {ids, levels, std::vector<int64_t>{2, 3},
                                                                   selection, c10::IValue()})[0]
                                    .toTensor();
          equalize(call, integers, counts.const_data_ptr<int64_t>(), equalized);
        });
      });
}

Tensor equalize_tiles(const Tensor& image, double clip_limit, at::IntArrayRef grid) {
  Call call("clahe", "image", image);
  const Batch batch("clahe", call, image);
  call.require(clip_limit >= 0, "clip_limit must be positive, or 0 for no limit, got ", clip_limit);
  call.require(grid.size() == 1 || grid.size() == 2, "grid must have 1 or 2 entries, got ", grid);
  for (const int64_t tiles : grid) call.require_between("grid", tiles, 1, kMaxGrid);
  const Tiling tiling =
      Tiling::of(max(batch->height, 1), max(batch->width, 1), grid.front(), grid.back(), clip_limit);
  call.require(tiling.area() <= 1 << 30, "grid must make tiles of at most 2^30 pixels, got ", grid,
               " for shape ", image.sizes());
  const int64_t table_bytes =
      batch->dtype == DType::kUInt16 ? TileRule<uint16_t>::kBins * sizeof(float) : 256;
  const int64_t scratch =
      batch->channels * (tiling.count() * table_bytes + level_bytes_per_plane(batch.images()));
  return batch.map(call, image.scalar_type(), scratch,
                   [&](Call& call, const Images& slice, int64_t, void* output) {
                     as_integers(call, slice, output, [&](const Images& integers, void* equalized) {
                       clahe(call, integers, tiling, equalized);
                     });
                   });
}

Tensor map_tones(const Tensor& image, int64_t bins) {
  Call call("tone_map", "image", image);
  call.require_dtype(image.is_floating_point(), "image", "float16, bfloat16, float32 or float64", image);
  call.require_between("bins", bins, 1, kMaxToneBins);
  const Batch given("tone_map", call, image);
  call.require(given->channels == 1 || given->channels == 3, "image must have 1 or 3 channels, got shape ",
               image.sizes());
  const auto map = [&](const Batch& batch) {
    return batch.map(call, at::kFloat, bins * 12,
                     [&](Call& call, const Images& slice, int64_t, void* output) {
                       tone_map(call, slice, bins, static_cast<float*>(output));
                     });
  };
  if (given->dtype != DType::kFloat64) return map(given);
  Tensor narrowed = given.empty_like(call, at::kFloat);
  return narrowed.numel() == 0 ? narrowed : map(Batch("tone_map", call, narrowed.copy_(image)));
}

struct Pattern {
  Window window;
  Tensor values;

  Pattern(const Call& call, const Batch& batch, const Tensor& pattern) {
    call.real_dtype("template", pattern);
    call.require(pattern.dim() == 3 && pattern.size(0) == batch->channels, "template must have the shape [",
                 batch->channels, ", h, w], got ", pattern.sizes());
    for (const int64_t side : pattern.sizes().slice(1)) {
      call.require_between("the height and width of template", side, 1, kMaxTemplateSide);
    }
    window = {int(pattern.size(1)), int(pattern.size(2))};
    values = pattern.to(at::kDouble).contiguous();
  }

  // Backends round the padded planes up to whole runs and stacks.
  int64_t scratch_per_image(const Images& images) const {
    return int64_t(images.height + window.height + 8) * (images.width + window.width + 64) * images.channels *
           sizeof(float);
  }

  void match(Call& call, const Images& images, void* matches) const {
    match_template(call, images, window, values.const_data_ptr<double>(), static_cast<float*>(matches));
  }
};

Tensor match(const Tensor& image, const Tensor& pattern_tensor) {
  Call call("match_template", "image", image);
  const Batch batch("match_template", call, image);
  const Pattern pattern(call, batch, pattern_tensor);
  return batch.map(
      call, at::kFloat, pattern.scratch_per_image(batch.images()),
      [&](Call& call, const Images& slice, int64_t, void* output) { pattern.match(call, slice, output); });
}

Tensor remove_red_eye(const Tensor& image, const Tensor& pattern_tensor, int64_t candidates, int64_t radius,
                      double min_score) {
  Call call("remove_red_eye", "image", image);
  const Batch batch("remove_red_eye", call, image);
  call.require(batch->channels == 3, "image must have 3 channels, got shape ", image.sizes());
  const Pattern pattern(call, batch, pattern_tensor);
  call.require(candidates >= 0, "candidates must be at least 0, got ", candidates);
  call.require(radius >= 0, "radius must be at least 0, got ", radius);
  call.require(min_score == min_score, "min_score must be a number, got nan");
  constexpr int kRankingBytes = 40;  // A pixel's matches and score, and the sort's results and scratch.
  const int64_t scratch = pattern.scratch_per_image(batch.images()) + batch->pixels() * kRankingBytes;
  return batch.map(
      call, image.scalar_type(), scratch, [&](Call& call, const Images& slice, int64_t, void* output) {
        Images matches = slice;
        float* matched = call.scratch<float>(slice.samples());
        matches.data = matched;
        matches.dtype = DType::kFloat32;
        pattern.match(call, slice, matched);

        const Tensor scores = call.empty({slice.count, slice.pixels()}, at::kFloat);
        score_eyes(call, matches, scores.mutable_data_ptr<float>());
        // The sort is stable, so from the end, ties go to the later pixel.
        const auto sorted =
            call_operator("gpuops::radix_sort", {scores, -1, false, 0, c10::IValue(), c10::IValue()});
        const RankedEyes eyes{.scores = sorted[0].toTensor().const_data_ptr<float>(),
                              .pixels = sorted[1].toTensor().const_data_ptr<int64_t>(),
                              .candidates = min(candidates, slice.pixels()),
                              .min_score = min_score,
                              .radius = int(min(radius, kMaxSide))};
        tensor_of(slice, output, image.options()).copy_(tensor_of(slice, slice.data, image.options()));
        repaint_eyes(call, slice, eyes, output);
      });
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("rgb_to_grayscale", TORCH_FN(rgb_to_grayscale));
  library.impl("gaussian_blur", TORCH_FN(blur));
  library.impl("equalize", TORCH_FN(equalize_planes));
  library.impl("clahe", TORCH_FN(equalize_tiles));
  library.impl("tone_map", TORCH_FN(map_tones));
  library.impl("match_template", TORCH_FN(match));
  library.impl("remove_red_eye", TORCH_FN(remove_red_eye));
}

}  // namespace gpuops::image
