// Stand-ins for searchsorted, bucketize and isin.
#pragma once

#include "accelerate/special_values.h"
#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

namespace gains {

// torch's search is one launch, and ours is two or more. A row that gets few values, or a long one of a
// narrow dtype, has a plain binary search from both.
inline bool searchsorted_on_cuda(Work values, int64_t length) {
  if (values.is_copied || (values.width <= 2 && length > 32 * kKi)) return false;
  const int64_t least_of_row = std::max({int64_t(128), std::min(length / 2, 16 * kKi), length / 32});
  const int64_t least = !within(length, 127, 32 * kKi) ? 4 * kMi : values.width == 8 ? 2 * kMi : kMi;
  return values.length >= least_of_row && values.elements() >= least;
}

// torch's kernel is as quick as ours on a batch of tiny rows.
inline bool searchsorted_on_cpu(Work values, int64_t length) {
  return (length >= 8 || values.length >= 16) &&
         values.elements() >= 2 * kKi * std::max(at::get_num_threads(), 2);
}

// `values` has a row for each sorted row of `length`.
inline bool searchsorted(Work values, int64_t length) {
  return values.is_cuda ? searchsorted_on_cuda(values, length) : searchsorted_on_cpu(values, length);
}

// torch compares every pair if the test is short. Otherwise it sorts both tensors, which is slow at any size.
inline bool isin(Work elements, int64_t test_size) {
  const bool torch_sorts = test_size >= 10 * std::pow(elements.length, 0.145);
  return elements.is_cuda || torch_sorts || elements.length >= kKi * at::get_num_threads();
}

}  // namespace gains

// torch converts both tensors of a search to one dtype, and we compare their true values. The two agree
// unless that conversion rounds, as it may when it turns an integer into a float.
inline Tensor rounded_as_torch(const Tensor& tensor, const Tensor& other) {
  return other.is_floating_point() && !tensor.is_floating_point() ? tensor.to(other.scalar_type()) : tensor;
}

inline Outcome screen_search(const Tensor& a, const Tensor& b) {
  if (!is_number(a.scalar_type()) || !is_number(b.scalar_type())) return kDtype;
  if (!has_usual_shape(a) || !has_usual_shape(b)) return kShape;
  return is_flushed(a) || is_flushed(b) ? kFlushing : kServed;
}

inline Answer searchsorted(Outs outs, const Tensor& sorted, const Tensor& values, bool out_int32, bool right,
                           std::optional<std::string_view> side, const OptionalTensor& sorter) {
  static const Operator search("gpuops::_searchsorted_as_torch");
  if (const Outcome reason = screen_search(sorted, values); reason != kServed) return reason;
  if (is_given(sorter) || (side && side != "right" && (side != "left" || right))) return kArguments;
  const int64_t row_dims = sorted.dim() - 1, length = sorted.size(-1);
  if (row_dims > 0 && sorted.sizes().slice(0, row_dims) != values.sizes().slice(0, values.dim() - 1))
    return kArguments;
  if (out_int32 && length >= INT32_MAX) return kShape;
  const Work work = work_on(outs, values, row_dims > 0 ? std::optional(row_dims) : std::nullopt);
  if (!pays(gains::searchsorted(work, length))) return kSlower;
  return search(rounded_as_torch(sorted, values), rounded_as_torch(values, sorted), right || side == "right",
                out_int32 ? at::kInt : at::kLong);
}

inline Answer bucketize(Outs outs, const Tensor& values, const Tensor& boundaries, bool out_int32,
                        bool right) {
  if (boundaries.dim() != 1) return kArguments;
  return searchsorted(outs, boundaries, values, out_int32, right, {}, {});
}

inline Answer isin(Outs outs, const Tensor& elements, const Tensor& test, bool /*assume_unique*/,
                   bool invert) {
  static const Operator isin("gpuops::isin");
  if (const Outcome reason = screen_search(elements, test); reason != kServed) return reason;
  if (!pays(gains::isin(work_on(outs, elements), test.numel()))) return kSlower;
  return isin(rounded_as_torch(elements, test), rounded_as_torch(test, elements), invert);
}

}  // namespace gpuops::accelerate
