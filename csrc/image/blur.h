// The two one-dimensional kernels of a Gaussian blur.
#pragma once

#include <cmath>

#include "image/sample.h"

namespace gpuops::image {

class Gaussian {
 public:
  // Outer taps too small to show in samples of `dtype` are left out. A sigma that is not positive leaves one.
  GPUOPS_HD Gaussian(int size, double sigma, DType dtype) : sigma_(sigma) {
    const double reach = dtype == DType::kUInt8 ? 5 : dtype == DType::kFloat64 ? 9 : 6.5;
    radius_ = sigma > 0 ? int(min<double>(size / 2, reach * sigma)) : 0;
  }

  GPUOPS_HD int radius() const { return radius_; }
  GPUOPS_HD int size() const { return 2 * radius_ + 1; }

  // `blur_one(taps, size)` adds taps up in the order of the filter that will use them. They are fitted to its
  // rounding, so that it gives at most 1. Rounding is monotonic, so no blur then leaves [0, 1].
  template <class R, class BlurOne>
  GPUOPS_HD void write_taps(R* taps, BlurOne blur_one) const {
    double total = 1;
    for (int offset = 1; offset <= radius_; ++offset) total += 2 * height_at(offset);
    R* centre = taps + radius_;
    *centre = R(1 / total);
    for (int offset = 1; offset <= radius_; ++offset)
      centre[-offset] = centre[offset] = R(height_at(offset) / total);

    R one;
    while ((one = blur_one(taps, size())) > 1) {
      for (int i = 0; i < size(); ++i) taps[i] *= 2 - one;
    }
    const R safe = *centre;
    *centre += 1 - one;
    if (blur_one(taps, size()) > 1) *centre = safe;
  }

 private:
  GPUOPS_HD double height_at(int offset) const { return exp(-0.5 * (offset / sigma_) * (offset / sigma_)); }

  double sigma_;
  int radius_;
};

struct Blur : BlurOptions {
  DType dtype;

  GPUOPS_HD Gaussian along(Axis axis, int64_t image) const {
    return {sizes[axis], own_sigmas ? own_sigmas[2 * image + axis] : sigmas[axis], dtype};
  }

  // Returns the blur of the images from this one on.
  Blur from(int64_t image) const {
    Blur rest = *this;
    if (own_sigmas) rest.own_sigmas += 2 * image;
    return rest;
  }

  // No image has a greater radius than this.
  GPUOPS_HD int max_radius(Axis axis) const { return own_sigmas ? sizes[axis] / 2 : along(axis, 0).radius(); }
};

}  // namespace gpuops::image
