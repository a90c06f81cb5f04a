// From tensors and a `dim` argument to StridedRows. It copies only a layout that those cannot describe.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>

#include "binding/call.h"
#include "core/strided_rows.h"

namespace gpuops {

// `Rows` is StridedRows, or extends it with further operands. Add those, then call `work_along`, once.
template <class Rows = StridedRows>
class RowView {
 public:
  RowView(const Tensor& values, DType dtype) { add(&Rows::values, values, dtype); }

  // A tensor of the values' shape that is read with them.
  void add(Operand Rows::* role, const Tensor& tensor, DType dtype) {
    inputs_.push_back({role, tensor});
    (rows_.*role).dtype = dtype;
  }

  void add_mask(const Call& call, const OptionalTensor& mask) {
    if (!is_given(mask)) return;
    call.require_mask(*mask);
    add(&Rows::mask, call.broadcast("mask", *mask, inputs_[0].tensor.sizes()), DType::kBool);
  }

  // No dimensions given means all. A row along several is in memory's order; along one, in its own.
  void work_along(const Call& call, at::OptionalIntArrayRef dims) {
    split_dims(call, inputs_[0].tensor, dims);
    if (describe()) return;
    copy_into_rows();
    describe();
  }

  const Rows& rows() const { return rows_; }

  // The kept dimensions, and then these.
  Shape shape_with(at::IntArrayRef last) const {
    Shape shape = kept_shape_;
    shape.append(last.begin(), last.end());
    return shape;
  }

 private:
  struct Input {
    Operand Rows::* role;
    Tensor tensor;
  };

  // Neighbouring dimensions that every tensor steps through as one, named by the innermost.
  struct Axis {
    int64_t dim, size;
  };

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

  // Innermost first.
  c10::SmallVector<Axis, 8> coalesce(const Shape& dims) const {
    c10::SmallVector<Axis, 8> axes;
    const Tensor& values = inputs_[0].tensor;
    for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
      const auto continues = [&](const Input& input) {
        return values.numel() == 0 ||
               input.tensor.stride(*dim) == input.tensor.stride(axes.back().dim) * axes.back().size;
      };
      if (values.size(*dim) == 1) continue;
      if (!axes.empty() && std::all_of(inputs_.begin(), inputs_.end(), continues)) {
        axes.back().size *= values.size(*dim);
      } else {
        axes.push_back({*dim, values.size(*dim)});
      }
    }
    return axes;
  }

  // Fails if the layout has more axes than Rows has.
  bool describe() {
    const auto rows = coalesce(kept_), along = coalesce(along_);
    if (rows.size() > kMaxRowDims || along.size() > 2) return false;
    for (size_t i = 0; i < rows.size(); ++i) rows_.rows *= rows_.row_sizes[i] = rows[i].size;
    if (along.size() > 0) rows_.run_length = along[0].size;
    if (along.size() > 1) rows_.runs = along[1].size;
    for (const auto& [role, tensor] : inputs_) {
      Operand& operand = rows_.*role;
      operand.data = tensor.const_data_ptr();
      for (size_t i = 0; i < rows.size(); ++i) operand.row_strides[i] = tensor.stride(rows[i].dim);
      if (along.size() > 0) operand.stride = tensor.stride(along[0].dim);
      if (along.size() > 1) operand.run_stride = tensor.stride(along[1].dim);
    }
    return true;
  }

  void copy_into_rows() {
    Shape order = kept_;
    order.append(along_);
    for (Input& input : inputs_) input.tensor = input.tensor.permute(order).contiguous();
    std::iota(kept_.begin(), kept_.end(), 0);
    std::iota(along_.begin(), along_.end(), kept_.size());
  }

  c10::SmallVector<Input, 4> inputs_;
  Shape kept_, along_, kept_shape_;
  Rows rows_;
};

}  // namespace gpuops
