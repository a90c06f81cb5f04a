// The stand-in for segment_reduce, whose groups of rows are given by their lengths or their offsets.
#pragma once

#include <ATen/ops/cumsum.h>
#include <ATen/ops/zeros.h>

#include "accelerate/reducing.h"
#include "accelerate/streams.h"

namespace gpuops::accelerate {

inline Tensor offsets_from(const Tensor& lengths) {
  const Tensor offsets = at::zeros({lengths.numel() + 1}, lengths.options().dtype(at::kLong));
  Tensor ends = offsets.slice(0, 1);
  at::cumsum_out(ends, lengths, 0);
  return offsets;
}

// On CUDA, these wait for the GPU.
inline bool are_lengths_of(int64_t entries, const Tensor& lengths, const Tensor& offsets) {
  return lengths.min().ge(0).logical_and_(offsets[-1].eq(entries)).item<bool>();
}

inline bool are_offsets_into(int64_t entries, const Tensor& offsets) {
  return !has_bad_id(offsets, entries + 1) && offsets.diff().min().item<int64_t>() >= 0;
}

// torch starts each segment from `initial`.
inline void start_from(const at::Scalar& initial, std::string_view op, const Tensor& result) {
  if (op == "sum" && initial.toDouble() != 0) result.add_(initial);
  if (op == "prod") result.mul_(initial);
  if (op == "min") result.clamp_max_(initial);
  if (op == "max") result.clamp_min_(initial);
}

inline Answer segment_reduce(Outs, const Tensor& data, std::string_view reduce, const OptionalTensor& lengths,
                             const OptionalTensor& indices, const OptionalTensor& offsets, int64_t axis,
                             bool is_unsafe, const std::optional<at::Scalar>& initial) {
  static const Operator ragged_reduce("gpuops::ragged_reduce");
  const std::string_view op = our_name_for(reduce);
  if (op.empty() || indices || is_given(lengths) == is_given(offsets)) return kArguments;
  const Tensor& bounds = is_given(lengths) ? *lengths : *offsets;
  const int64_t segments = bounds.numel() - is_given(offsets);
  if (!data.is_floating_point() || !is_number(data.scalar_type()) || !is_index(bounds.scalar_type())) {
    return kDtype;
  }
  if (!has_usual_shape(data) || segments < 1 || segments > INT32_MAX) return kShape;
  if (bounds.dim() != 1 || (axis != 0 && axis != -data.dim())) return kNotRows;
  if (initial && (!fits_float16(*initial) || (op == "mean" && initial->toDouble() != 0))) return kArguments;
  if (is_flushed(data)) return kFlushing;
  const int64_t entries = data.size(0);
  RowWork work = work_on_rows(data, 0, entries);
  work.size = segments;
  if (!pays(gains::segment_reduce(work))) return kSlower;

  // On CUDA we check what torch does, since a check waits for the GPU.
  const bool checks = data.is_cpu() || (is_given(lengths) && !is_unsafe);
  if (checks && is_capturing(data.device())) return kCapture;
  const Tensor starts = is_given(lengths) ? offsets_from(bounds) : bounds;
  if (checks &&
      !(is_given(lengths) ? are_lengths_of(entries, bounds, starts) : are_offsets_into(entries, starts))) {
    return kValues;
  }
  const auto fill = op == "mean" && !initial ? std::optional<at::Scalar>(NAN) : std::nullopt;
  const Tensor result =
      ragged_reduce(data, starts, op, /*gather=*/std::nullopt, /*weight=*/std::nullopt, fill)[0];
  if (initial) start_from(*initial, op, result);
  return result;
}

}  // namespace gpuops::accelerate
