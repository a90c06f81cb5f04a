// Describes tensors in the terms of api.h, so that views are read in place wherever they can be.
#pragma once

#include "binding/merged_dims.h"
#include "compact/api.h"

namespace gpuops::compact {

using OwnedLayout = c10::SmallVector<Dimension, Dimensions::kMost>;

// Of dimensions [begin, end). It is empty if they all have size 1.
inline OwnedLayout layout_of(const Tensor& tensor, int64_t begin, int64_t end) {
  OwnedLayout layout;
  for (const MergedDim& dim : merge_dims(tensor, begin, end))
    layout.push_back({dim.size, tensor.stride(dim.innermost) * tensor.element_size()});
  return layout;
}

// A tensor as Rows, which its first `row_dims` dimensions number. It is copied only if it has too many
// strides.
class RowsOfTensor {
 public:
  RowsOfTensor(const Tensor& tensor, int64_t row_dims) : tensor_(tensor) {
    if (tensor.is_contiguous()) return;
    across_ = layout_of(tensor, 0, row_dims), within_ = layout_of(tensor, row_dims, tensor.dim());
    if (across_.empty()) across_.push_back({1, 0});
    // The bytes of an element are one more dimension.
    const int64_t width = tensor.element_size();
    if (!within_.empty() && within_[0].stride == width) {
      within_[0] = {within_[0].size * width, 1};
    } else if (within_.empty() || width > 1) {
      within_.insert(within_.begin(), {width, 1});
    }
    if (max(across_.size(), within_.size()) > Dimensions::kMost)
      tensor_ = tensor.contiguous(), across_.clear(), within_.clear();
  }

  Rows rows(int64_t row_bytes) const { return {tensor_.const_data_ptr(), row_bytes, across_, within_}; }

 private:
  Tensor tensor_;
  OwnedLayout across_, within_;
};

// A tensor as Items. A view is copied, but without the repeats that expanding it has added.
class Flattened {
 public:
  Flattened(const Call& call, const char* argument, const Tensor& tensor, DType dtype)
      : dtype_(dtype), length_(tensor.numel()) {
    if (!tensor.is_contiguous() && keeps_expansion(tensor)) {
      call.require(length_ <= kMostExpanded, argument,
                   " must have at most 2^38 elements if it is expanded, got ", length_);
    } else {
      stored_ = tensor.contiguous();
    }
  }

  Items items() const {
    return {stored_.const_data_ptr(), dtype_, length_, expansion_ ? &*expansion_ : nullptr};
  }

 private:
  // Memory does not limit the length of an expanded view, and the GPU numbers its tiles in 31 bits.
  static constexpr int64_t kMostExpanded = int64_t(1) << 38;

  // Fails if no dimension is expanded, or if there are too many that do not merge.
  bool keeps_expansion(const Tensor& view) {
    Shape unexpanded(view.sizes());
    for (int64_t dim = 0; dim < view.dim(); ++dim) {
      if (view.stride(dim) == 0) unexpanded[dim] = 1;
    }
    if (view.sizes() == unexpanded) return false;
    stored_ = view.as_strided(unexpanded, view.strides()).contiguous();
    const OwnedLayout layout = layout_of(stored_.expand(view.sizes()), 0, view.dim());
    if (layout.size() <= Dimensions::kMost) expansion_ = Dimensions::of(layout, view.element_size(), length_);
    return expansion_.has_value();
  }

  DType dtype_;
  int64_t length_;
  Tensor stored_;
  std::optional<Dimensions> expansion_;
};

}  // namespace gpuops::compact
