// Stand-ins for bincount, histc and histogram.
#pragma once

#include <ATen/ops/aminmax.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/histogram.h>

#include "accelerate/histc_edges.h"
#include "accelerate/special_values.h"
#include "accelerate/stand_in.h"
#include "core/bin_rule.h"

namespace gpuops::accelerate {

// The least and the greatest element, on the CPU. Both are NaN if any is.
inline Tensor read_extremes(const Tensor& input) {
  const Tensor both = at::empty({2}, input.options());
  Tensor least = both[0], greatest = both[1];
  at::aminmax_out(least, greatest, input);
  return both.cpu();
}

inline Range read_range(const Tensor& input) {
  const Tensor both = read_extremes(input);
  return {both[0].item<double>(), both[1].item<double>()};
}

// From pinned memory a copy waits for nothing, and torch keeps that memory for as long as a graph replays it.
inline Tensor empty_for_upload(int64_t count, at::ScalarType type, const Tensor& destination) {
  return at::empty({count}, at::TensorOptions(type).pinned_memory(destination.is_cuda()));
}

inline Tensor count_between(const Tensor& input, const Tensor& edges, const OptionalTensor& weight = {}) {
  static const Operator histogram("gpuops::histogram", "edges");
  return histogram(input, edges, /*dim=*/std::nullopt, /*mask=*/std::nullopt, weight)[0].to(
      input.scalar_type());
}

inline Answer bincount(Outs outs, const Tensor& ids, const OptionalTensor& weights,
                       const c10::SymInt& minlength) {
  static const Operator bincount("gpuops::bincount");
  const bool is_weighted = is_given(weights);
  if (!is_number(ids.scalar_type()) || ids.is_floating_point()) return kDtype;
  if (is_weighted && !is_number_or_bool(weights->scalar_type())) return kDtype;
  if (!has_usual_shape(ids)) return kShape;
  if (ids.dim() != 1 || minlength < 0 || (is_weighted && weights->sizes() != ids.sizes())) return kArguments;
  if (is_weighted && is_strict(ids)) return kDeterministic;
  if (is_weighted && is_flushed(*weights)) return kFlushing;
  const Work work = work_on(outs, ids);
  if (!pays(gains::bincount(work))) return kSlower;
  const Range range = read_range(ids);
  const double size = max(range.high + 1, minlength.expect_int());
  if (range.low < 0 || size > kMaxBins) return kValues;
  if (!pays(gains::bincount_into(work, size, is_weighted))) return kSlower;
  const Tensor counts = bincount(ids, int64_t(size), /*dim=*/std::nullopt, /*mask=*/std::nullopt, weights)[0];
  return is_weighted && weights->scalar_type() == at::kFloat ? counts.to(at::kFloat) : counts;
}

inline Answer histc(Outs outs, const Tensor& input, int64_t bins, const at::Scalar& low,
                    const at::Scalar& high) {
  const at::ScalarType type = input.scalar_type();
  const bool is_integer = input.is_cuda() && (type == at::kLong || type == at::kInt);
  if (type != at::kFloat && type != at::kDouble && !is_integer) return kDtype;
  if (!has_usual_shape(input) || bins > kMostHistcBins) return kShape;
  if (bins < 1 || low.isComplex() || high.isComplex()) return kArguments;
  if (is_strict(input)) return kDeterministic;
  if (!is_integer && host_flushes_subnormals()) return kFlushing;  // The host finds CUDA's edges too.
  Range range{low.toDouble(), high.toDouble()};
  if (!pays(gains::histc(work_on(outs, input), bins, range))) return kSlower;
  if (range.low == range.high) range = read_range(input);
  if (range.low == range.high) {
    // Where adding 1 rounds, torch's range for a constant depends on its release and on the device.
    if (std::abs(range.low) > 1 << 22) return kValues;
    range = {range.low - 1, range.high + 1};
  }

  const Tensor edges = empty_for_upload(bins + 1, at::kDouble, input);
  const auto find = is_integer           ? find_integer_edges
                    : type == at::kFloat ? find_float_edges<float>
                                         : find_float_edges<double>;
  if (!find(range, {edges.mutable_data_ptr<double>(), size_t(bins + 1)})) return kValues;
  return count_between(input, edges.to(input.options().dtype(at::kDouble), /*non_blocking=*/true));
}

// torch has histogram only for the CPU. There, it checks the arguments for us, and spaces the edges.

inline Answer histogram_between(const Tensor& input, const Tensor& edges, const OptionalTensor& weight,
                                bool density) {
  if (is_given(weight)) {
    TORCH_CHECK(weight->scalar_type() == input.scalar_type() && weight->numel() == input.numel(),
                "torch.histogram: weight must have the input's dtype and size, ", input.scalar_type(),
                " and ", input.sizes(), ", got ", weight->scalar_type(), " and ", weight->sizes());
  }
  const Tensor counts =
      count_between(input, edges, is_given(weight) ? weight->reshape(input.sizes()) : weight);
  if (density) counts.div_(counts.sum()).div_(edges.diff());
  return Tensors{counts, edges};
}

inline Answer histogram_by_edges(Outs, const Tensor& input, const Tensor& edges, const OptionalTensor& weight,
                                 bool density) {
  if (!input.is_cuda()) return kUnrelated;
  at::histogram(at::empty({0}, input.scalar_type()), at::empty(edges.sizes(), edges.scalar_type()));
  return histogram_between(input, edges.clone(at::MemoryFormat::Contiguous), weight, density);
}

inline Answer histogram(Outs, const Tensor& input, int64_t bins, std::optional<at::ArrayRef<double>> range,
                        const OptionalTensor& weight, bool density) {
  if (!input.is_cuda()) return kUnrelated;
  const Tensor sample =
      range || input.numel() == 0 ? at::empty({0}, input.scalar_type()) : read_extremes(input);
  const Tensor spaced = std::get<1>(at::histogram(sample, bins, range));
  const Tensor edges = empty_for_upload(bins + 1, input.scalar_type(), input).copy_(spaced);
  return histogram_between(input, edges.to(input.options(), /*non_blocking=*/true), weight, density);
}

}  // namespace gpuops::accelerate
