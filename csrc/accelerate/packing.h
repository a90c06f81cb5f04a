// Stand-ins for the functions whose result's length depends on the data: nonzero, masks, repeats and unique.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/ops/_assert_async.h>
#include <c10/util/strides.h>

#include "accelerate/special_values.h"
#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

// torch's result is column-major.
inline Answer nonzero(Outs outs, const Tensor& input) {
  static const Operator nonzero("gpuops::_nonzero_transposed");
  if (!is_number_or_bool(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (is_flushed(input)) return kFlushing;
  if (input.is_cuda() && !outs.empty() && outs[0]->numel() > 0)
    return kOut;  // torch resizes it with no warning.
  if (!pays(gains::nonzero(work_on(outs, input), input.dim()))) return kSlower;
  const Tensor indices = nonzero(input)[0];
  const int64_t count = indices.size(1);
  restride(indices, {count, input.dim()}, {1, count});
  return indices;
}

inline Tensor compact(const Tensor& input, const Tensor& mask) {
  static const Operator compact("gpuops::compact");
  return compact(input, mask)[0];
}

inline Answer masked_select(Outs outs, const Tensor& input, const Tensor& mask) {
  if (!is_number_or_bool(input.scalar_type()) || mask.scalar_type() != at::kBool) return kDtype;
  if (!at::are_expandable(input.sizes(), mask.sizes())) return kArguments;
  const auto [values, kept] = at::expand_outplace(input, mask);
  if (!has_usual_shape(*values)) return kShape;
  if (!pays(gains::masked_select(work_on(outs, *values), mask.numel() < values->numel(), values->size(-1))))
    return kSlower;
  return compact(*values, *kept);
}

// One mask, of the leading dimensions. With any other, torch calls nonzero, which we serve as well.
inline Answer index_by_mask(Outs, const Tensor& input, const c10::List<OptionalTensor>& indices) {
  if (indices.size() != 1) return kUnrelated;
  const OptionalTensor mask = indices.get(0);
  if (!is_given(mask) || mask->scalar_type() != at::kBool) return kUnrelated;
  if (!is_number_or_bool(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input) || mask->dim() == 0) return kShape;
  if (mask->dim() > input.dim() || input.sizes().slice(0, mask->dim()) != mask->sizes()) return kArguments;
  if (mask->device() != input.device()) return kLayout;
  // With trailing dimensions, torch's result follows the input's strides, even those of dimensions of size 1.
  if (mask->dim() < input.dim() && input.strides() != at::IntArrayRef(c10::contiguous_strides(input.sizes())))
    return kLayout;
  return compact(input, *mask);
}

inline Answer repeat_interleave(Outs outs, const Tensor& repeats,
                                const std::optional<c10::SymInt>& output_size) {
  static const Operator expand_counts("gpuops::expand_counts");
  if (repeats.scalar_type() != at::kLong && repeats.scalar_type() != at::kInt) return kDtype;
  if (!has_usual_shape(repeats)) return kShape;
  const auto size = output_size ? std::optional(output_size->expect_int()) : std::nullopt;
  if (repeats.dim() != 1 || size.value_or(0) < 0) return kArguments;
  if (!pays(gains::repeat_interleave(work_on(outs, repeats), size))) return kSlower;
  const Tensor least = repeats.min();
  if (repeats.is_cpu() && least.item<int64_t>() < 0) return kValues;
  const Tensors expanded = expand_counts(repeats, size);
  const Tensor &owners = expanded[0], &count = expanded[2];
  if (size && repeats.is_cuda()) {  // A program names the size so that nothing waits. torch asserts too.
    at::_assert_async(least.ge(0).logical_and_(count.eq(*size)),
                      "repeats must not be negative, and must add up to output_size");
  } else if (least.item<int64_t>() < 0 || (size && count.item<int64_t>() != *size)) {
    return kValues;
  }
  return owners.to(repeats.scalar_type());
}

// To torch, no NaN equals another.
template <bool kIsConsecutive>
Answer distinct(const Tensor& input, std::optional<int64_t> dim, bool return_inverse, bool return_counts) {
  static const Operator unique(kIsConsecutive ? "gpuops::unique_consecutive" : "gpuops::unique");
  if (!is_number_or_bool(input.scalar_type())) return kDtype;
  if (!has_usual_shape(input) || input.numel() > INT32_MAX) return kShape;  // torch refuses it on CUDA.
  if (!has_dim(input, dim.value_or(0))) return kArguments;
  if (is_flushed(input)) return kFlushing;
  const Work work = work_on({}, input, dim);
  if (!pays(dim              ? gains::unique_slices(work, kIsConsecutive)
            : kIsConsecutive ? gains::unique_consecutive(work, !return_inverse && !return_counts)
                             : gains::unique(work, return_inverse))) {
    return kSlower;
  }
  // Of slices, torch's CPU kernel returns everything, and keeps each slice in one piece.
  const bool is_stacked = dim && input.is_cpu();
  // Slices that hold NaNs have no order in that kernel, and torch's own tests expect the one that it stumbles
  // on.
  if (is_stacked && !kIsConsecutive && may_hold_nan(input) && input.isnan().any().template item<bool>())
    return kValues;
  Tensors results = unique(is_stacked ? input.movedim(*dim, 0) : input, is_stacked ? 0 : dim,
                           return_inverse || is_stacked, return_counts || is_stacked,
                           /*return_index=*/false, /*equal_nan=*/false);
  if (is_stacked) results[0] = results[0].movedim(0, *dim);
  return results;
}

// Our results are sorted in any case, as torch's are.
inline Answer unique(Outs, const Tensor& input, bool /*sorted*/, bool return_inverse, bool return_counts) {
  return distinct<false>(input, {}, return_inverse, return_counts);
}

inline Answer unique_without_counts(Outs, const Tensor& input, bool /*sorted*/, bool return_inverse) {
  return distinct<false>(input, {}, return_inverse, false);
}

inline Answer unique_slices(Outs, const Tensor& input, int64_t dim, bool /*sorted*/, bool return_inverse,
                            bool return_counts) {
  return distinct<false>(input, dim, return_inverse, return_counts);
}

inline Answer unique_consecutive(Outs, const Tensor& input, bool return_inverse, bool return_counts,
                                 std::optional<int64_t> dim) {
  return distinct<true>(input, input.dim() == 1 && dim == 0 ? std::nullopt : dim, return_inverse,
                        return_counts);
}

}  // namespace gpuops::accelerate
