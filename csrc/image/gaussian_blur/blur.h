// The two one-dimensional kernels of a Gaussian blur, and what lies beyond the image.
#pragma once

#include <cmath>

#include "image/sample.h"

namespace gpuops::image {

constexpr int kMaxKernelSize = 32767;

class Gaussian {
 public:
  // Outer taps too small to show in samples of `dtype` are left out.
  Gaussian(int size, double sigma, DType dtype) : sigma_(sigma) {
    const double reach = dtype == DType::kUInt8 ? 5 : dtype == DType::kFloat64 ? 9 : 6.5;
    radius_ = int(min<double>(size / 2, reach * sigma));
    double total = 0;
    for (int offset = -radius_; offset <= radius_; ++offset) total += tap(offset);
    scale_ = 1 / total;
  }

  GPUOPS_HD int radius() const { return radius_; }
  GPUOPS_HD int size() const { return 2 * radius_ + 1; }
  GPUOPS_HD double tap(int offset) const {
    return scale_ * exp(-0.5 * (offset / sigma_) * (offset / sigma_));
  }

 private:
  double sigma_, scale_ = 1;
  int radius_;
};

struct Border {
  bool replicates;

  // The position inside the image that stands for this one.
  GPUOPS_HD int operator()(int position, int size) const {
    return replicates ? clamp(position, 0, size - 1) : reflect(position, size);
  }
};

struct Blur {
  Gaussian across, down;
  Border border;
};

void gaussian_blur(Context&, const Images&, const Blur&, void* blurred);

}  // namespace gpuops::image
