// The arguments that several image operators share: `image`, `template`, and `min` with `max`.
#pragma once

#include <c10/util/accumulate.h>

#include "binding/call.h"
#include "image/api.h"

namespace gpuops::image {

// Returns whether the kernels take this dtype.
inline bool is_sample(at::ScalarType type) {
  return type == at::kByte || type == at::kUInt16 || type == at::kShort || type == at::kHalf ||
         type == at::kBFloat16 || type == at::kFloat || type == at::kDouble;
}

// What an operator accepts: the kernels' dtypes, or every integer type too.
enum class Dtypes { kSamples, kNumbers };

// The `image` argument, made contiguous. It is copied only if it is neither planar nor channels-last.
class ImageBatch {
 public:
  ImageBatch(const Call& call, const Tensor& image, Dtypes accepted = Dtypes::kSamples)
      : shape_(image.sizes()) {
    const at::ScalarType type = image.scalar_type();
    if (accepted == Dtypes::kSamples) {
      call.require_dtype(is_sample(type), "image",
                         "uint8, uint16, int16, float16, bfloat16, float32 or float64", image);
    } else {
      call.require_dtype(is_sample(type) || at::isIntegralType(type, false), "image",
                         "an integer type, float16, bfloat16, float32 or float64", image);
    }
    call.require(image.dim() >= 3, "image must have the shape [..., C, H, W], got ", image.sizes());
    const int64_t channels = image.size(-3), height = image.size(-2), width = image.size(-1);
    // `is_channels_last` in torch_gpuops/ops/_images.py must agree with this.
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

  // Returns a result in the same memory format.
  Tensor empty_like(const Call& call, at::ScalarType type) const {
    if (!images_.is_interleaved) return call.empty(shape_, type);
    Shape shape = shape_;
    std::rotate(shape.end() - 3, shape.end() - 2, shape.end());
    return call.empty(shape, type).movedim(-1, -3);
  }

  // Returns a result of this type that `work(images, output)` has written. An empty batch needs no work.
  template <class Work>
  Tensor map(const Call& call, at::ScalarType type, Work work) const {
    Tensor result = empty_like(call, type);
    if (result.numel() > 0) work(images_, result.mutable_data_ptr());
    return result;
  }

  // The same for a result of the images' type. Integers that the kernels lack pass through as float64.
  template <class Work>
  Tensor map(const Call& call, Work work) const {
    const at::ScalarType type = dense_.scalar_type();
    if (is_sample(type) || images_.samples() == 0) return map(call, type, work);
    const Tensor result = converted(call, at::kDouble).map(call, at::kDouble, work);
    return empty_like(call, type).copy_(result);
  }

  ImageBatch converted(const Call& call, at::ScalarType type) const {
    return {call, empty_like(call, type).copy_(dense_)};
  }

  const Tensor& dense() const { return dense_; }

 private:
  Shape shape_;
  Tensor dense_;
  Images images_;
};

// The `template` argument, as float64.
class PatternArgument {
 public:
  PatternArgument(const Call& call, const ImageBatch& batch, const Tensor& pattern) {
    call.real_dtype("template", pattern);
    call.require(pattern.dim() == 3 && pattern.size(0) == batch->channels, "template must have the shape [",
                 batch->channels, ", h, w], got ", pattern.sizes());
    for (const int64_t side : pattern.sizes().slice(1))
      call.require_between("the height and width of template", side, 1, kMaxTemplateSide);
    values_ = pattern.to(at::kDouble).contiguous();
  }

  Pattern get() const {
    return {{int(values_.size(1)), int(values_.size(2))}, values_.const_data_ptr<double>()};
  }

 private:
  Tensor values_;
};

inline Tones checked_tones(const Call& call, DType dtype, std::optional<double> black,
                           std::optional<double> white) {
  const Range usual = usual_range(dtype);
  for (const auto& [argument, bound] : {std::pair("min", black), std::pair("max", white)}) {
    const double value = bound.value_or(0);
    call.require(std::isfinite(value), argument, " must be finite, got ", value);
    call.require(is_float(dtype) || (value >= usual.low && value <= usual.high && value == std::floor(value)),
                 argument, " must be a whole number from ", usual.low, " to ", usual.high, ", got ", value);
  }
  const Range open = is_float(dtype) ? Range{-kUnbounded, kUnbounded} : usual;
  const double low = black.value_or(open.low), high = white.value_or(open.high);
  call.require(low < high, "min must be less than max, got ", low, " and ", high);
  return {dtype, black.value_or(-kUnbounded), white.value_or(kUnbounded)};
}

}  // namespace gpuops::image
