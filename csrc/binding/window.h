// The `kernel_size` and `footprint` arguments of operators that slide a window.
#pragma once

#include <ATen/ops/ne.h>

#include "binding/call.h"
#include "core/window.h"

namespace gpuops {

class WindowArgument {
 public:
  WindowArgument(const Call& call, at::IntArrayRef kernel_size, const OptionalTensor& footprint)
      : sizes_(is_given(footprint) ? footprint->sizes() : kernel_size) {
    const char* argument = is_given(footprint) ? "footprint" : "kernel_size";
    if (!is_given(footprint) && rank() == 1) sizes_.push_back(sizes_[0]);
    call.require(rank() == 2 || rank() == 3, argument, " must be 2-D or 3-D, got sizes ",
                 at::IntArrayRef(sizes_));
    double elements = 1;
    for (const int64_t size : sizes_) elements *= max(size, 0);
    call.require(elements >= 1 && elements <= kMaxWindow, argument, " must span from 1 to ", kMaxWindow,
                 " elements, as 255 x 255 does, got sizes ", at::IntArrayRef(sizes_));
    if (!is_given(footprint)) return;
    if (!footprint->is_cpu()) call.require_same_device("footprint", *footprint);
    const DType dtype = call.real_dtype("footprint", footprint->scalar_type());
    inside_ = (width_of(dtype) == 1 ? *footprint : at::ne(*footprint, 0)).contiguous();
  }

  size_t rank() const { return sizes_.size(); }

  // The last `rank()` of these sizes.
  Extent extent_of(at::IntArrayRef sizes) const {
    const auto end = sizes.end();
    return {rank() == 3 ? end[-3] : 1, end[-2], end[-1]};
  }

  Window get() const {
    if (!inside_.defined()) return {extent_of(sizes_), nullptr, false};
    return {extent_of(sizes_), static_cast<const uint8_t*>(inside_.const_data_ptr()), inside_.is_cpu()};
  }

 private:
  Shape sizes_;
  Tensor inside_;
};

}  // namespace gpuops
