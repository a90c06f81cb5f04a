// The `image` argument, which the bindings of all the image operators share.
#pragma once

#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>

#include "binding/call.h"
#include "image/image.h"

namespace gpuops::image {

// Whether the kernels take this dtype.
inline bool is_sample(at::ScalarType type) {
  return type == at::kByte || type == at::kUInt16 || type == at::kShort || type == at::kHalf ||
         type == at::kBFloat16 || type == at::kFloat || type == at::kDouble;
}

// What an operator accepts: the kernels' dtypes, or every integer type too.
enum class Dtypes { kSamples, kNumbers };

// The `image` argument, dense. It is copied only if it is neither planar nor channels-last.
class ImageBatch {
 public:
  ImageBatch(const char* name, const Call& call, const Tensor& image, Dtypes accepted = Dtypes::kSamples)
      : name_(name), shape_(image.sizes()) {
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

  // The same for work that takes each plane on its own, and keeps the dtype. Beside `scratch_per_plane` it
  // has tables, whose size the plane's does not bound. Where an image's are too many, each plane counts as an
  // image.
  template <class Work>
  Tensor map_planes(const Call& call, int64_t scratch_per_plane, int64_t table_bytes, Work work) const {
    const at::ScalarType type = dense_.scalar_type();
    if (images_.channels <= max(kSliceScratchBytes / max(table_bytes, 1), 1))
      return map(call, type, images_.channels * (scratch_per_plane + table_bytes), work);
    const ImageBatch planes(name_, call,
                            dense_.contiguous().view({images_.planes(), 1, images_.height, images_.width}));
    const Tensor result = planes.map(call, type, scratch_per_plane + table_bytes, work).view(shape_);
    return images_.is_interleaved ? empty_like(call, type).copy_(result) : result;
  }

  const Tensor& dense() const { return dense_; }

 private:
  const char* name_;
  Shape shape_;
  Tensor dense_;
  Images images_;
};

// Memory in the layout of `images` as a tensor again, for another operator to use.
inline Tensor tensor_of(const Images& images, const void* data, const at::TensorOptions& options) {
  const int64_t sizes[] = {images.count, images.channels, images.height, images.width};
  const int64_t strides[] = {images.image_start(1), images.channel_stride(), images.row_length(),
                             images.pixel_stride()};
  return at::for_blob(const_cast<void*>(data), sizes)
      .strides(at::IntArrayRef(strides))
      .options(options)
      .target_device(options.device())
      .make_tensor();
}

}  // namespace gpuops::image
