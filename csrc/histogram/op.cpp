// histogram, histogram.edges, histogram_edges, bincount and bincount2d: from tensors to Samples.
#include <ATen/Context.h>

#include "binding/bounds.h"
#include "binding/operators.h"
#include "binding/row_view.h"
#include "histogram/histogram.h"

namespace gpuops::histogram {
namespace {

using Dims = at::OptionalIntArrayRef;

using Inputs = RowView<Samples>;

Inputs inputs_of(const Call& call, const Tensor& values, DType dtype, Dims dims, const OptionalTensor& mask,
                 const OptionalTensor& weight = {}, const Tensor& columns = {}) {
  Inputs inputs(values, dtype);
  if (columns.defined()) inputs.add(&Samples::columns, columns, call.integer_dtype("cols", columns));
  inputs.add_mask(call, mask);
  if (is_given(weight)) {
    const DType weight_dtype = call.real_dtype("weight", *weight);
    inputs.add(&Samples::weights, call.broadcast("weight", *weight, values.sizes()), weight_dtype);
  }
  inputs.work_along(call, dims);
  return inputs;
}

Binning even_bins(Call& call, const Samples& samples, int64_t bins, std::optional<double> min,
                  std::optional<double> max) {
  call.require_between("bins", bins, 1, kMaxBins);
  Bounds bounds = checked_bounds(call, samples.values.dtype, min, max);
  if (bounds.needs_data() && samples.rows > 0) bounds.found = find_extremes(call, samples);
  return {.rule = Binning::Rule::kEven, .bins = int(bins), .bounds = bounds};
}

Tensor tally(Call& call, const Inputs& inputs, const Binning& binning, at::IntArrayRef bins,
             bool is_weighted) {
  Tensor result = call.empty(inputs.shape_with(bins), is_weighted ? at::kDouble : at::kLong);
  if (result.numel() == 0 || inputs.rows().per_row() == 0) return result.zero_();
  if (is_weighted) {
    const bool reproducibly = at::globalContext().deterministicAlgorithms();
    sum_weights(call, inputs.rows(), binning, reproducibly, result.mutable_data_ptr<double>());
  } else {
    count(call, inputs.rows(), binning, result.mutable_data_ptr<int64_t>());
  }
  return result;
}

Tensor histogram(const Tensor& input, int64_t bins, std::optional<double> min, std::optional<double> max,
                 Dims dim, const OptionalTensor& mask, const OptionalTensor& weight) {
  Call call("histogram", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, mask, weight);
  return tally(call, inputs, even_bins(call, inputs.rows(), bins, min, max), bins, is_given(weight));
}

Tensor histogram_by_edges(const Tensor& input, const Tensor& edges, Dims dim, const OptionalTensor& mask,
                          const OptionalTensor& weight) {
  Call call("histogram", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, mask, weight);
  call.real_dtype("edges", edges);
  call.require(edges.dim() > 0 && edges.size(-1) >= 2 && edges.size(-1) <= kMaxBins + 1,
               "edges must have from 2 to 2^30 + 1 entries in their last dimension, got shape ",
               edges.sizes());
  const int64_t bins = edges.size(-1) - 1;
  const Tensor of_rows = call.broadcast("edges", edges, inputs.shape_with(bins + 1));
  const bool is_shared = edges.numel() == bins + 1;
  const Tensor table = (is_shared ? edges : of_rows).to(at::kDouble).contiguous();
  const Binning binning{.rule = Binning::Rule::kGivenEdges,
                        .bins = int(bins),
                        .edges = table.const_data_ptr<double>(),
                        .edges_stride = is_shared ? 0 : bins + 1};
  return tally(call, inputs, binning, bins, is_given(weight));
}

Tensor histogram_edges(const Tensor& input, int64_t bins, std::optional<double> min,
                       std::optional<double> max, Dims dim, const OptionalTensor& mask) {
  Call call("histogram_edges", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, mask);
  const Samples& samples = inputs.rows();
  const Binning binning = even_bins(call, samples, bins, min, max);
  const bool is_narrow = has_float_edges(samples.values.dtype);
  Tensor edges = call.empty(inputs.shape_with(bins + 1), is_narrow ? at::kFloat : at::kDouble);
  if (is_narrow) {
    write_edges(call, samples.rows, binning, edges.mutable_data_ptr<float>());
  } else {
    write_edges(call, samples.rows, binning, edges.mutable_data_ptr<double>());
  }
  return edges;
}

Tensor bincount(const Tensor& ids, int64_t size, Dims dim, const OptionalTensor& mask,
                const OptionalTensor& weight) {
  Call call("bincount", "ids", ids);
  call.require_between("size", size, 0, kMaxBins);
  const Inputs inputs = inputs_of(call, ids, call.integer_dtype("ids", ids), dim, mask, weight);
  return tally(call, inputs, {.rule = Binning::Rule::kIds, .bins = int(size)}, size, is_given(weight));
}

static_assert(std::is_same_v<decltype(bincount), decltype(operators::bincount)>);

Tensor bincount2d(const Tensor& rows, const Tensor& cols, at::IntArrayRef size, Dims dim,
                  const OptionalTensor& mask) {
  Call call("bincount2d", "rows", rows);
  call.require(size.size() == 2, "size must have 2 entries, got ", size);
  for (const int64_t side : size) call.require_between("size", side, 0, kMaxBins);
  call.require(size[0] * size[1] <= kMaxBins, "size must make at most 2^30 bins, got ", size);
  call.require(cols.sizes() == rows.sizes(), "cols must have the shape of rows, ", rows.sizes(), ", got ",
               cols.sizes());
  const Inputs inputs = inputs_of(call, rows, call.integer_dtype("rows", rows), dim, mask, {}, cols);
  const Binning binning{.rule = Binning::Rule::kIds, .bins = int(size[0] * size[1]), .columns = int(size[1])};
  return tally(call, inputs, binning, size, false);
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("histogram", TORCH_FN(histogram));
  library.impl("histogram.edges", TORCH_FN(histogram_by_edges));
  library.impl("histogram_edges", TORCH_FN(histogram_edges));
  library.impl("bincount", TORCH_FN(bincount));
  library.impl("bincount2d", TORCH_FN(bincount2d));
}

}  // namespace gpuops::histogram
