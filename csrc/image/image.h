// A batch of images, as every operator's backends take it: dense and not empty. An output has its layout.
#pragma once

#include "core/context.h"
#include "core/dtype.h"
#include "core/method.h"

namespace gpuops::image {

// Heights, and the samples of a row, fit an int with room to spare.
constexpr int kMaxSide = 1 << 29;

// A batch is worked on in slices that need about this much scratch, or a few times one image's size.
constexpr int64_t kSliceScratchBytes = 256 << 20;

// [count][channels][height][width], or interleaved: [count][height][width][channels].
//
// A plane is one channel of one image. A raster is what lies together in memory: a plane, or an interleaved
// image. Work that treats all channels alike sees only rasters, and so serves both layouts.
struct Images {
  const void* data;
  DType dtype;
  int64_t count;
  int channels, height, width;
  bool is_interleaved;

  GPUOPS_HD int64_t pixels() const { return int64_t(height) * width; }
  GPUOPS_HD int64_t planes() const { return count * channels; }
  GPUOPS_HD int64_t samples() const { return planes() * pixels(); }

  GPUOPS_HD int pixel_stride() const { return is_interleaved ? channels : 1; }
  GPUOPS_HD int64_t channel_stride() const { return is_interleaved ? 1 : pixels(); }

  GPUOPS_HD int64_t rasters() const { return is_interleaved ? count : planes(); }
  GPUOPS_HD int row_length() const { return width * pixel_stride(); }
  GPUOPS_HD int64_t raster_length() const { return pixels() * pixel_stride(); }

  GPUOPS_HD int64_t image_start(int64_t image) const { return image * channels * pixels(); }
  GPUOPS_HD int64_t plane_start(int64_t plane) const {
    return is_interleaved ? image_start(plane / channels) + plane % channels : plane * pixels();
  }

  // Other samples in the same shape and layout.
  Images holding(const void* other_data, DType other_dtype) const {
    return {other_data, other_dtype, count, channels, height, width, is_interleaved};
  }

  template <class T>
  GPUOPS_HD const T* as() const {
    return static_cast<const T*>(data);
  }
};

// These call `f` with a value of the sample type, as `visit_dtype` does.
template <class F>
void visit_float_sample(DType dtype, F&& f) {
  if (dtype == DType::kFloat16) return f(Float16{});
  if (dtype == DType::kBFloat16) return f(BFloat16{});
  return dtype == DType::kFloat32 ? f(float{}) : f(double{});
}

template <class F>
void visit_unsigned_sample(DType dtype, F&& f) {
  return dtype == DType::kUInt8 ? f(uint8_t{}) : f(uint16_t{});
}

template <class F>
void visit_integer_sample(DType dtype, F&& f) {
  return dtype == DType::kInt16 ? f(int16_t{}) : visit_unsigned_sample(dtype, f);
}

template <class F>
void visit_sample(DType dtype, F&& f) {
  return is_float(dtype) ? visit_float_sample(dtype, f) : visit_integer_sample(dtype, f);
}

}  // namespace gpuops::image
