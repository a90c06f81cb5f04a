// Decides whether one box suppresses another, with every rounding that torchvision makes on the same device.
#pragma once

#include <cmath>

#include "nms/api.h"

namespace gpuops::nms {

template <class T>
struct alignas(kVectorBytes) Box {
  T left, top, right, bottom;

  GPUOPS_HD T width() const { return right - left; }
  GPUOPS_HD T height() const { return bottom - top; }
};

// Calls `f` with a value of the type in which overlaps are computed: float, if that holds every coordinate.
template <class F>
void visit_precision(const Array& boxes, F&& f) {
  boxes.dtype == DType::kFloat32 || width_of(boxes.dtype) < 4 ? f(float{}) : f(double{});
}

template <class T>
GPUOPS_HD Box<T> read_box(const Array& boxes, int64_t index) {
  return visit_dtype(boxes.dtype, [&]<class Stored>(Stored) {
    const Stored* corners = static_cast<const Stored*>(boxes.data) + 4 * index;
    return Box<T>{T(corners[0]), T(corners[1]), T(corners[2]), T(corners[3])};
  });
}

// nvcc would fuse a plain product with the sum that follows it.
template <class T>
GPUOPS_HD T rounded_product(T a, T b) {
#ifdef __CUDA_ARCH__
  return sizeof(T) == sizeof(float) ? T(__fmul_rn(a, b)) : T(__dmul_rn(a, b));
#else
  return a * b;
#endif
}

// A box that is being tested against those with better scores.
template <class T>
class Candidate {
 public:
  GPUOPS_HD Candidate(const Box<T>& box, double threshold)
      : box_(box), core_(core_of(box, threshold)), threshold_(threshold) {}

  // Four comparisons rule out nearly all boxes, and never one that suppresses this one.
  GPUOPS_HD bool may_yield_to(const Box<T>& better) const {
    return (better.right >= core_.left) & (better.left <= core_.right) & (better.bottom >= core_.top) &
           (better.top <= core_.bottom);
  }

  GPUOPS_HD bool yields_to(const Box<T>& better) const {
    const T width = max(T(0), min(better.right, box_.right) - max(better.left, box_.left));
    const T height = max(T(0), min(better.bottom, box_.bottom) - max(better.top, box_.top));
    const T intersection = rounded_product(width, height);
    const T better_area = rounded_product(better.width(), better.height());
#ifdef __CUDA_ARCH__
    const T areas = std::fma(box_.width(), box_.height(), better_area);
#else
    const T areas = box_.width() * box_.height() + better_area;
#endif
    return intersection / (areas - intersection) > threshold_;
  }

 private:
#ifdef __CUDACC__
  using Threshold = float;  // Even for boxes of doubles.
#else
  using Threshold = double;
#endif

  // An intersection that is over a share t of the union is over that share of this box's width, and of its
  // height. So the other box must reach that far in from each of the four sides. From t = 1/2 on, the sides
  // of this core have crossed, and the comparisons still hold.
  GPUOPS_HD static Box<T> core_of(const Box<T>& box, double threshold) {
    constexpr T kFar = INFINITY;
    if (threshold < 0) return {-kFar, -kFar, kFar, kFar};  // Even boxes that do not touch are suppressed.
    // A hundredth covers the roundings of `yields_to`, unless its products may be subnormal.
    const bool is_normal = T(threshold) > T(1e-6) && box.width() * box.height() > T(1e-20);
    const T share = is_normal ? T(0.99) * T(threshold) : 0;
    const T across = share * box.width(), down = share * box.height();
    return {box.left + across, box.top + down, box.right - across, box.bottom - down};
  }

  Box<T> box_, core_;
  Threshold threshold_;
};

}  // namespace gpuops::nms
