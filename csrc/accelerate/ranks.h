// Stand-ins for kthvalue, the medians and the quantiles: the functions that take values of given ranks.
#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/quantile_native.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>
#include <c10/util/strides.h>

#include "accelerate/special_values.h"
#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

inline Tensors kth_value(const Tensor& input, int64_t k, int64_t dim, bool keepdim) {
  static const Operator kthvalue("gpuops::kthvalue");
  return kthvalue(input, k, dim, keepdim);
}

// Returns the elements at the levels `q` of the rows along the last dimension. Unlike our public quantile,
// and like torch's, this keeps the sign of a zero.
inline Tensor elements_at(const Tensor& rows, const Tensor& q, const char* interpolation, bool ignore_nan) {
  static const Operator quantile_elements("gpuops::_quantile_elements");
  return quantile_elements(rows, q, std::vector<int64_t>{-1}, interpolation, ignore_nan)[0];
}

// All the elements as one row, in any order. A permuted tensor needs no copy.
inline Tensor as_one_row(const Tensor& input) {
  return input.is_non_overlapping_and_dense() ? input.as_strided({input.numel()}, {1}) : input.flatten();
}

// Whether each `out=` tensor is empty, or has the shape of one value for each row. torch has rules of its own
// for the others, which differ by function and device: some it reshapes, and for some it warns.
inline bool fit_one_per_row(Outs outs, const Tensor& input, int64_t dim, bool keepdim) {
  at::DimVector shape(input.sizes());
  const auto reduced = shape.begin() + at::maybe_wrap_dim(dim, input.dim());
  keepdim ? void(*reduced = 1) : void(shape.erase(reduced));
  return std::ranges::all_of(outs,
                             [&](const Tensor* out) { return out->numel() == 0 || out->sizes() == shape; });
}

// The rank of each row's greatest value that is not NaN, or 0 if there is none.
inline Tensor last_ranks(const Tensor& input, int64_t dim) {
  return input.eq(input).sum(dim, /*keepdim=*/true).sub_(1).clamp_min_(0);
}

inline Answer kthvalue(Outs outs, const Tensor& input, const c10::SymInt& rank, int64_t dim, bool keepdim) {
  const int64_t k = rank.expect_int();
  if (!is_number(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (!has_dim(input, dim) || k < 1 || k > input.size(dim)) return kArguments;
  if (is_strict(input)) return kDeterministic;
  if (is_flushed(input)) return kFlushing;
  if (!fit_one_per_row(outs, input, dim, keepdim)) return kOut;
  if (!pays(gains::kthvalue(work_on(outs, input, dim)))) return kSlower;
  return kth_value(input, k, dim, keepdim);
}

// Of two middle values, torch's median is the lower.
template <bool kIgnoresNan>
Answer median(Outs outs, const Tensor& input) {
  if (!is_number(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (is_flushed(input)) return kFlushing;
  if (!pays(gains::median(work_on(outs, input)))) return kSlower;
  const Tensor row = as_one_row(input);
  if (!may_hold_nan(row)) return kth_value(row, (row.numel() + 1) / 2, 0, false)[0];
  return elements_at(row, at::scalar_tensor(0.5, at::kDouble), "lower", kIgnoresNan);
}

// A row that has a NaN gives its first.
inline Tensors median_or_nan(const Tensor& input, int64_t dim, bool keepdim) {
  const Tensors middle = kth_value(input, (input.size(dim) + 1) / 2, dim, keepdim);
  static const Operator topk("gpuops::topk");
  const Tensors greatest = topk(input, 1, dim);
  for (const Tensor& result : greatest) restride(result, middle[0].sizes(), middle[0].strides());
  const Tensor has_nan = greatest[0].isnan();
  return {at::where(has_nan, greatest[0], middle[0]), at::where(has_nan, greatest[1], middle[1])};
}

// Each row wants another rank, which selection does not offer.
inline Tensors nanmedian_by_sorting(const Tensor& input, int64_t dim, bool keepdim) {
  static const Operator radix_sort("gpuops::radix_sort");
  const Tensor ranks = last_ranks(input, dim).bitwise_right_shift_(1);
  Tensors results = radix_sort(input, dim);
  for (Tensor& result : results)
    result = keepdim ? result.gather(dim, ranks) : result.gather(dim, ranks).squeeze_(dim);
  return results;
}

template <bool kIgnoresNan>
Answer median_with_indices(Outs outs, const Tensor& input, int64_t dim, bool keepdim) {
  if (!is_number(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (!has_dim(input, dim)) return kArguments;
  if (is_strict(input)) return kDeterministic;
  if (is_flushed(input)) return kFlushing;
  if (!fit_one_per_row(outs, input, dim, keepdim)) return kOut;
  const Work work = work_on(outs, input, dim);
  if (!pays(gains::median_with_indices(work))) return kSlower;
  if (!may_hold_nan(input)) return kth_value(input, (work.length + 1) / 2, dim, keepdim);
  if (!kIgnoresNan) return median_or_nan(input, dim, keepdim);
  if (!pays(gains::nanmedian_by_sorting(work))) return kSlower;
  return nanmedian_by_sorting(input, dim, keepdim);
}

// torch 2.11 multiplies q by the last rank in the input's dtype, and refuses rows of over 2^24. Later
// releases use float64, and have no limit. The two can pick different elements, so we ask: 0.1f * 10 is 1
// only in float32.
inline bool has_float64_ranks() {
  static const bool answer = [] {
    Account off_the_record;
    Turn turn{off_the_record};
    const SortingFor sorting(turn);
    const Tensor values = at::arange(11, at::TensorOptions(at::kFloat));
    return at::native::quantile(values, 0.1, {}, false, "higher").item<float>() == 2;
  }();
  return answer;
}

// The values at `ranks`, along the last dimension. `last` is the rank that q = 1 stands for.
inline Tensor values_at(const Tensor& rows, const Tensor& ranks, const Tensor& last, bool ignore_nan) {
  static const Operator radix_sort_keys("gpuops::radix_sort_keys");
  if (last.numel() > 1) return radix_sort_keys(rows)[0].gather(-1, ranks.to(at::kLong));
  const Tensor levels = ranks.to(at::kDouble).div(last.clamp_min(1)).flatten();
  return elements_at(rows, levels, "nearest", ignore_nan).movedim(0, -1);
}

// We only find the elements. The ranks and the interpolation are torch's arithmetic, for the same bits.
inline Tensor quantiles_of_rows(const Tensor& rows, const Tensor& q, std::string_view interpolation,
                                bool ignore_nan) {
  const Tensor last = ignore_nan ? last_ranks(rows, -1) : at::scalar_tensor(rows.size(-1) - 1, at::kLong);
  Tensor ranks = (has_float64_ranks() ? q.to(at::kDouble) : q).flatten().mul(last);
  if (interpolation != "linear" && interpolation != "midpoint") {
    interpolation == "lower" ? ranks.floor_() : interpolation == "higher" ? ranks.ceil_() : ranks.round_();
    const Tensor values = values_at(rows, ranks, last, ignore_nan).contiguous();
    restride(values, at::DimVector(values.sizes()),
             c10::contiguous_strides(values.sizes()));  // For sizes of 1 too.
    return values;
  }
  const Tensor below = ranks.floor();
  const auto neighbours = values_at(rows, at::cat({below, ranks.ceil()}, -1), last, ignore_nan).chunk(2, -1);
  Tensor weights = interpolation == "linear" ? ranks.sub_(below) : ranks.fill_(0.5);
  if (weights.device() != rows.device()) weights = at::full({1}, weights.item(), rows.options());
  return neighbours[0]
      .clone(at::MemoryFormat::Contiguous)
      .lerp_(neighbours[1], weights.to(rows.scalar_type()));
}

// `q` is a tensor or a number.
template <bool kIgnoresNan, class Levels>
Answer quantile(Outs outs, const Tensor& input, const Levels& q, std::optional<int64_t> dim, bool keepdim,
                std::string_view interpolation) {
  constexpr bool kIsNumber = std::is_same_v<Levels, double>;
  constexpr std::string_view kRules[] = {"linear", "lower", "higher", "nearest", "midpoint"};
  if (input.scalar_type() != at::kFloat && input.scalar_type() != at::kDouble) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (!has_dim(input, dim.value_or(0)) || std::ranges::count(kRules, interpolation) == 0) return kArguments;
  const Work work = work_on(outs, input, dim);
  if (is_flushed(input)) return kFlushing;
  if (work.length > 1 << 24 && !has_float64_ranks()) return kShape;
  int64_t count = 1;
  if constexpr (kIsNumber) {
    if (!(q >= 0 && q <= 1)) return kArguments;
  } else {
    if (q.dim() > 1 || q.numel() == 0 || q.scalar_type() != input.scalar_type()) return kArguments;
    count = q.numel();
  }
  if (!pays(gains::quantile(work, count))) return kSlower;
  const bool ignore_nan = kIgnoresNan && may_hold_nan(input);
  if (ignore_nan && !pays(gains::quantile_among_nans(work, count))) return kSlower;
  Tensor levels;
  if constexpr (kIsNumber) {
    // Unless the ranks depend on a count of NaNs, the host finds them, which saves several launches.
    levels = at::scalar_tensor(q, ignore_nan ? input.options() : input.options().device(at::kCPU));
  } else {
    if (q.is_cpu() && !q.ge(0).logical_and_(q.le(1)).all().template item<bool>()) return kValues;
    levels = q;
  }

  Tensor result =
      quantiles_of_rows(dim ? input.movedim(*dim, -1) : as_one_row(input), levels, interpolation, ignore_nan);
  if (keepdim && dim) result.unsqueeze_(at::maybe_wrap_dim(*dim, input.dim()));
  while (keepdim && result.dim() <= input.dim()) result.unsqueeze_(0);
  result = levels.dim() == 0 ? result.squeeze(-1) : result.movedim(-1, 0);
  return outs.empty() ? result : result.contiguous();
}

}  // namespace gpuops::accelerate
