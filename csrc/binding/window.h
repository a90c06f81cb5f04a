// The `kernel_size`, `footprint` and `padding_mode` arguments of operators that slide a window.
#pragma once

#include <ATen/ops/ne.h>

#include "binding/call.h"
#include "core/border.h"
#include "core/window.h"

namespace gpuops {

// Whether a box may span more than kMaxWindow elements. A footprint never may.
enum class Boxes { kLimited, kOfAnySize };

class WindowArgument {
 public:
  WindowArgument(const Call& call, at::IntArrayRef kernel_size, const OptionalTensor& footprint,
                 Boxes boxes = Boxes::kLimited)
      : sizes_(is_given(footprint) ? footprint->sizes() : kernel_size) {
    const char* argument = is_given(footprint) ? "footprint" : "kernel_size";
    if (!is_given(footprint) && rank() == 1) sizes_.push_back(sizes_[0]);
    call.require(rank() == 2 || rank() == 3, argument, " must be 2-D or 3-D, got sizes ",
                 at::IntArrayRef(sizes_));
    double elements = 1;
    for (const int64_t size : sizes_) elements *= max(size, 0);
    if (boxes == Boxes::kOfAnySize && !is_given(footprint)) {
      call.require(elements >= 1, "kernel_size must be positive, got sizes ", at::IntArrayRef(sizes_));
      return;
    }
    call.require(elements >= 1 && elements <= kMaxWindow, argument, " must span from 1 to ", kMaxWindow,
                 " elements, as 255 x 255 does, got sizes ", at::IntArrayRef(sizes_));
    if (!is_given(footprint)) return;
    if (!footprint->is_cpu()) call.require_same_device("footprint", *footprint);
    const DType dtype = call.real_dtype("footprint", footprint->scalar_type());
    inside_ = (width_of(dtype) == 1 ? *footprint : at::ne(*footprint, 0)).contiguous();
  }

  size_t rank() const { return sizes_.size(); }

  void require_fit(const Call& call, const Tensor& input) const {
    call.require(size_t(input.dim()) >= rank(), "input must have at least ", rank(), " dimensions, got ",
                 input.dim());
  }

  // Returns the last `rank()` of these sizes.
  Extent extent_of(at::IntArrayRef sizes) const {
    const auto end = sizes.end();
    return {rank() == 3 ? end[-3] : 1, end[-2], end[-1]};
  }

  Window get() const {
    if (!inside_.defined()) return {extent_of(sizes_), nullptr, false};
    return {extent_of(sizes_), static_cast<const uint8_t*>(inside_.const_data_ptr()), inside_.is_cpu()};
  }

  // A window slides down the rows, and a step costs its width. This returns the dimension to swap with that
  // of the rows. It is -2, which swaps nothing, unless the steps would gain more than two transposes cost.
  int64_t best_sliding_dim(at::IntArrayRef image) const {
    constexpr int kRunsOfTransposes = 12;
    const int64_t size = extent_of(sizes_).size();
    const auto runs = [&](int64_t dim) { return size / min(sizes_.end()[dim], image.end()[dim]); };
    const int64_t other = rank() == 3 && runs(-3) < runs(-1) ? -3 : -1;
    return 2 * runs(other) + kRunsOfTransposes < runs(-2) ? other : -2;
  }

  void swap_with_rows(int64_t dim) {
    if (dim == -2) return;
    std::swap(sizes_.end()[dim], sizes_.end()[-2]);
    if (inside_.defined()) inside_ = inside_.transpose(dim, -2).contiguous();
  }

 private:
  Shape sizes_;
  Tensor inside_;
};

// The `padding_mode` argument.
inline BorderRule checked_border(const Call& call, std::string_view padding_mode) {
  return {
      call.choice<Padding>("padding_mode", padding_mode, {"reflect", "symmetric", "replicate", "constant"})};
}

// Returns a contiguous tensor that has `dim` in the place of the rows. A second call undoes the first.
inline Tensor swapped_with_rows(const Tensor& tensor, int64_t dim) {
  return (dim == -2 ? tensor : tensor.transpose(dim, -2)).contiguous();
}

}  // namespace gpuops
