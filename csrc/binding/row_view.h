// Makes StridedRows of tensors and a `dim` argument. It copies only a layout that has too many strides.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>

#include "binding/merged_dims.h"
#include "core/strided_rows.h"

namespace gpuops {

// `Rows` is StridedRows, or extends it with further operands. Add those, then call `work_along`, once.
template <class Rows = StridedRows>
class RowView {
 public:
  RowView(const Tensor& values, DType dtype) { add(&Rows::values, values, dtype); }

  // Adds a tensor that has the shape of the values, and is read with them.
  void add(Operand Rows::* role, const Tensor& tensor, DType dtype) {
    roles_.push_back(role);
    tensors_.push_back(tensor);
    (rows_.*role).dtype = dtype;
  }

  void add_mask(const Call& call, const OptionalTensor& mask) {
    if (!is_given(mask)) return;
    call.require_mask(*mask);
    add(&Rows::mask, call.broadcast("mask", *mask, tensors_[0].sizes()), DType::kBool);
  }

  // No `dims` means all dimensions. A row along several has its elements in the order of memory.
  void work_along(const Call& call, at::OptionalIntArrayRef dims) {
    split_dims(call, tensors_[0], dims);
    if (describe()) return;
    copy_into_rows();
    describe();
  }

  const Rows& rows() const { return rows_; }

  // Returns the sizes of the kept dimensions, followed by `last`.
  Shape shape_with(at::IntArrayRef last) const {
    Shape shape = kept_shape_;
    shape.append(last.begin(), last.end());
    return shape;
  }

 private:
  void split_dims(const Call& call, const Tensor& values, at::OptionalIntArrayRef dims) {
    c10::SmallVector<bool, 8> is_along(max(values.dim(), 1), !dims.has_value());
    for (const int64_t dim : dims.value_or(at::IntArrayRef{})) {
      const bool is_repeated = std::exchange(is_along[call.wrap_dim(dim, values.dim())], true);
      call.require(!is_repeated, "dim must name each dimension once, got ", *dims);
    }
    for (int64_t dim = 0; dim < values.dim(); ++dim) {
      (is_along[dim] ? along_ : kept_).push_back(dim);
      if (!is_along[dim]) kept_shape_.push_back(values.size(dim));
    }
    // The order within a row is free, so it follows memory.
    std::sort(along_.begin(), along_.end(), [&](int64_t a, int64_t b) {
      return std::pair(values.stride(a), b) > std::pair(values.stride(b), a);
    });
  }

  // Fails if the layout has more merged dimensions than Rows has.
  bool describe() {
    const auto rows = merge_dims(tensors_, kept_), along = merge_dims(tensors_, along_);
    if (rows.size() > kMaxRowDims || along.size() > 2) return false;
    for (size_t i = 0; i < rows.size(); ++i) rows_.rows *= rows_.row_sizes[i] = rows[i].size;
    if (along.size() > 0) rows_.run_length = along[0].size;
    if (along.size() > 1) rows_.runs = along[1].size;
    for (size_t input = 0; input < tensors_.size(); ++input) {
      const Tensor& tensor = tensors_[input];
      Operand& operand = rows_.*roles_[input];
      operand.data = tensor.const_data_ptr();
      for (size_t i = 0; i < rows.size(); ++i) operand.row_strides[i] = tensor.stride(rows[i].innermost);
      if (along.size() > 0) operand.stride = tensor.stride(along[0].innermost);
      if (along.size() > 1) operand.run_stride = tensor.stride(along[1].innermost);
    }
    return true;
  }

  void copy_into_rows() {
    Shape order = kept_;
    order.append(along_);
    for (Tensor& tensor : tensors_) tensor = tensor.permute(order).contiguous();
    std::iota(kept_.begin(), kept_.end(), 0);
    std::iota(along_.begin(), along_.end(), kept_.size());
  }

  c10::SmallVector<Tensor, 4> tensors_;
  c10::SmallVector<Operand Rows::*, 4> roles_;  // Of each tensor.
  Shape kept_, along_, kept_shape_;
  Rows rows_;
};

}  // namespace gpuops
