// Stand-ins for sort, topk and cumsum: the functions that keep a row's dimension.
#pragma once

#include <ATen/ExpandUtils.h>

#include <numeric>

#include "accelerate/special_values.h"
#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

// torch's results have the input's strides, with any gaps closed. Ours are contiguous, so we sort a view
// whose dimensions are in that order.
inline Tensors sort_in_layout(const Tensor& input, int64_t dim, bool descending) {
  static const Operator radix_sort("gpuops::radix_sort");
  const std::vector<int64_t> strides = input.is_non_overlapping_and_dense()
                                           ? input.strides().vec()
                                           : at::infer_dense_strides(input.sizes(), input.strides());
  at::DimVector order(input.dim());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  const int64_t place =
      std::find(order.begin(), order.end(), at::maybe_wrap_dim(dim, input.dim())) - order.begin();
  const bool is_in_order = std::is_sorted(order.begin(), order.end());
  Tensors results = radix_sort(is_in_order ? input : input.permute(order), place, descending);
  for (const Tensor& result : results) restride(result, input.sizes(), strides);
  return results;
}

inline Answer sort(Outs outs, const Tensor& input, std::optional<bool> /*stable*/, int64_t dim,
                   bool descending) {
  if (!is_number_or_bool(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (!has_dim(input, dim)) return kArguments;
  if (input.size(dim) > INT32_MAX) return kShape;  // torch refuses it on CUDA.
  if (is_flushed(input)) return kFlushing;
  if (!pays(gains::sort(work_on(outs, input, dim), descending))) return kSlower;
  return sort_in_layout(input, dim, descending);
}

inline Answer topk(Outs outs, const Tensor& input, const c10::SymInt& count, int64_t dim, bool largest,
                   bool sorted) {
  static const Operator topk("gpuops::topk");
  const int64_t k = count.expect_int();
  if (!is_number(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input) || k == 0) return kShape;
  if (!has_dim(input, dim) || k < 0 || k > input.size(dim)) return kArguments;
  if (is_flushed(input)) return kFlushing;
  if (!pays(gains::topk(work_on(outs, input, dim), k, largest, sorted))) return kSlower;
  // torch's unsorted order is the same on every run, which a recomputed forward pass relies on. On CUDA only
  // our sorted order is, and it costs little more.
  return topk(input, k, dim, largest, sorted || input.is_cuda());
}

inline Answer cumsum(Outs outs, const Tensor& input, int64_t dim, std::optional<at::ScalarType> dtype) {
  static const Operator prefix_sum("gpuops::prefix_sum");
  if (!outs.empty() && !dtype) dtype = outs[0]->scalar_type();
  if (!is_number_or_bool(input.scalar_type()) || !is_number(dtype.value_or(at::kLong))) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (!has_dim(input, dim)) return kArguments;
  if (is_flushed(input)) return kFlushing;
  const Work work = work_on(outs, input, dim);
  const bool widens = !work.is_float && work.width < 8 && dtype.value_or(at::kLong) == at::kLong;
  if (!pays(work.is_cuda ? gains::cumsum_on_cuda(work)
                         : gains::cumsum_on_cpu(work, input.stride(dim), input.is_contiguous(), widens)))
    return kSlower;
  return prefix_sum(input, dim, /*exclusive=*/false, dtype);
}

}  // namespace gpuops::accelerate
