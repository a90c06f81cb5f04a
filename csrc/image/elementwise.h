// The steps that need nothing of a backend but its `fill_rows`. Each backend includes this once, after that.
#pragma once

#include "image/sample.h"

namespace gpuops::image {
namespace {

// These two round as torchvision's `to_dtype` does, except that values outside [0, 1] do not wrap around.
template <class T>
struct ToLevels {
  const T* samples;

  GPUOPS_HD auto operator()(int64_t) const {
    return [samples = samples](int64_t i) {
      const Real<T> scaled = T(Real<T>(samples[i]) * Real<T>(255.999));
      return uint8_t(int(min(scaled > 0 ? scaled : 0, 255)));
    };
  }
};

template <class T>
struct FromLevels {
  const uint8_t* levels;

  GPUOPS_HD auto operator()(int64_t) const {
    return [levels = levels](int64_t i) { return T(Real<T>(levels[i]) * Real<T>(1. / 255)); };
  }
};

struct EyeScores {
  Images matches;

  GPUOPS_HD auto operator()(int64_t image) const {
    const float* first = matches.as<float>() + matches.image_start(image);
    return [first, stride = matches.pixel_stride(), next = matches.channel_stride()](int64_t pixel) {
      const float* match = first + pixel * stride;
      return max(0.f, match[0]) * max(0.f, match[next]) * max(0.f, match[2 * next]);
    };
  }
};

}  // namespace

void to_levels(Context& context, const Images& images, uint8_t* levels) {
  visit_float_sample(images.dtype, [&]<class T>(T) {
    fill_rows(context, levels, 1, images.samples(), ToLevels<T>{images.as<T>()});
  });
}

void from_levels(Context& context, const uint8_t* levels, int64_t count, DType dtype, void* samples) {
  visit_float_sample(dtype, [&]<class T>(T) {
    fill_rows(context, static_cast<T*>(samples), 1, count, FromLevels<T>{levels});
  });
}

void score_eyes(Context& context, const Images& matches, float* scores) {
  fill_rows(context, scores, matches.count, matches.pixels(), EyeScores{matches});
}

}  // namespace gpuops::image
