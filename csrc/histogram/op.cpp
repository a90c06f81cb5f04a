// histogram, histogram_edges, update_histogram, bincount and bincount2d: from tensors to Samples.
#include <ATen/Context.h>

#include "binding/bounds.h"
#include "binding/operators.h"
#include "binding/row_view.h"
#include "histogram/histogram.h"
#include "histogram/running.h"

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

using Number = std::optional<double>;

Binning even_bins(Call& call, const Inputs& inputs, int64_t bins, Number min, Number max) {
  const Samples& samples = inputs.rows();
  call.require_between("bins", bins, 1, kMaxBins);
  Bounds bounds = checked_bounds(call, samples.values.dtype, min, max, bins);
  if (bounds.needs_data() && samples.rows > 0) bounds.found = find_extremes(call, samples);
  return {.rule = Binning::Rule::kEven, .bins = int(bins), .bounds = bounds};
}

// The bound points into `held`.
HeldBound held_bound(const Call& call, const char* argument, const OptionalTensor& bound, const Shape& rows,
                     Tensor& held) {
  if (!is_given(bound)) return {};
  const DType dtype = call.real_dtype(argument, bound->scalar_type());
  held = bound->numel() == 1 ? *bound : call.broadcast(argument, *bound, rows);
  bool is_shared = held.numel() > 0;
  for (int64_t dim = 0; dim < held.dim(); ++dim) is_shared &= held.size(dim) == 1 || held.stride(dim) == 0;
  if (is_shared && held.is_cpu())
    return {.is_given = true, .number = read_as<double>(dtype, held.const_data_ptr(), 0)};
  if (!held.is_cpu()) call.require_same_device(argument, held);
  if (!is_shared) held = held.contiguous();
  return {.is_given = true,
          .data = held.const_data_ptr(),
          .dtype = dtype,
          .stride = is_shared ? 0 : 1,
          .is_on_host = held.is_cpu()};
}

Binning even_bins(Call& call, const Inputs& inputs, int64_t bins, const OptionalTensor& min,
                  const OptionalTensor& max) {
  const Samples& samples = inputs.rows();
  call.require_between("bins", bins, 1, kMaxBins);
  Tensor lows, highs;
  HeldBounds bounds{held_bound(call, "min", min, inputs.shape_with({}), lows),
                    held_bound(call, "max", max, inputs.shape_with({}), highs),
                    default_bounds(samples.values.dtype, bins)};
  const bool needs_data = bounds.defaults.needs_data() && !(is_given(min) && is_given(max));
  if (needs_data && samples.rows > 0) bounds.defaults.found = find_extremes(call, samples);
  Range* ranges = call.scratch<Range>(samples.rows);
  write_ranges(call, samples.rows, bounds, ranges);
  return {.rule = Binning::Rule::kEven, .bins = int(bins), .ranges = ranges};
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

template <class Bound>
Tensor histogram(const Tensor& input, int64_t bins, Bound min, Bound max, Dims dim,
                 const OptionalTensor& mask, const OptionalTensor& weight) {
  Call call("histogram", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, mask, weight);
  return tally(call, inputs, even_bins(call, inputs, bins, min, max), bins, is_given(weight));
}

Tensor histogram_by_edges(const Tensor& input, const Tensor& edges, Dims dim, const OptionalTensor& mask,
                          const OptionalTensor& weight) {
  Call call("histogram", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, mask, weight);
  const DType dtype = inputs.rows().values.dtype, edge_dtype = call.real_dtype("edges", edges);
  call.require(edges.dim() > 0 && edges.size(-1) >= 2 && edges.size(-1) <= kMaxBins + 1,
               "edges must have from 2 to 2^30 + 1 entries in their last dimension, got shape ",
               edges.sizes());
  const int64_t bins = edges.size(-1) - 1;
  const Tensor of_rows = call.broadcast("edges", edges, inputs.shape_with(bins + 1));
  const bool is_shared = edges.numel() == bins + 1;
  // Narrower integers keep their order against any edges in float64.
  const bool are_integers = width_of(dtype) == 8 && !is_float(dtype) && !is_float(edge_dtype);
  const Tensor table = (is_shared ? edges : of_rows).to(are_integers ? at::kLong : at::kDouble).contiguous();
  const Binning binning{.rule = are_integers ? Binning::Rule::kIntegerEdges : Binning::Rule::kGivenEdges,
                        .bins = int(bins),
                        .edges = table.const_data_ptr(),
                        .edges_stride = is_shared ? 0 : bins + 1,
                        .are_edges_signed = is_signed_integer(edge_dtype),
                        .are_values_signed = is_signed_integer(dtype)};
  return tally(call, inputs, binning, bins, is_given(weight));
}

template <class Bound>
Tensor histogram_edges(const Tensor& input, int64_t bins, Bound min, Bound max, Dims dim,
                       const OptionalTensor& mask) {
  Call call("histogram_edges", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, mask);
  const Samples& samples = inputs.rows();
  const Binning binning = even_bins(call, inputs, bins, min, max);
  const bool is_narrow = has_float_edges(samples.values.dtype);
  Tensor edges = call.empty(inputs.shape_with(bins + 1), is_narrow ? at::kFloat : at::kDouble);
  if (is_narrow) {
    write_edges(call, samples.rows, binning, edges.mutable_data_ptr<float>());
  } else {
    write_edges(call, samples.rows, binning, edges.mutable_data_ptr<double>());
  }
  return edges;
}

std::tuple<Tensor, Tensor> update_histogram(const Tensor& input, const Tensor& counts, const Tensor& grid,
                                            Dims dim) {
  Call call("update_histogram", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, {});
  const Samples& samples = inputs.rows();
  call.require_same_device("counts", counts);
  call.require_same_device("grid", grid);
  call.require_dtype(counts.scalar_type() == at::kLong, "counts", "int64", counts);
  call.require_dtype(grid.scalar_type() == at::kDouble, "grid", "float64", grid);
  const int64_t bins = counts.dim() ? counts.size(-1) : 0;
  call.require_between("the last size of counts", bins, 2, kMaxRunningBins);
  const Tensor old_counts = call.broadcast("counts", counts, inputs.shape_with(bins)).contiguous();
  const Tensor old_grids =
      call.broadcast("grid", grid, inputs.shape_with(sizeof(Grid) / sizeof(double))).contiguous();

  const Tensor grids = call.empty(old_grids.sizes(), at::kDouble);
  if (samples.rows == 0) return {call.empty(old_counts.sizes(), at::kLong), grids};
  Update update{.rows = samples.rows,
                .bins = int(bins),
                .has_float_edges = has_float_edges(samples.values.dtype),
                .seen = find_extremes(call, samples),
                .old_grids = static_cast<const Grid*>(old_grids.const_data_ptr()),
                .old_counts = old_counts.const_data_ptr<int64_t>(),
                .grids = static_cast<Grid*>(grids.mutable_data_ptr()),
                .ranges = call.scratch<Range>(samples.rows)};
  grow_grids(call, update);
  const Binning binning{.rule = Binning::Rule::kEven, .bins = int(bins), .ranges = update.ranges};
  const Tensor new_counts = tally(call, inputs, binning, bins, false);
  update.counts = new_counts.mutable_data_ptr<int64_t>();
  add_old_counts(call, update);
  return {new_counts, grids};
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
                  const OptionalTensor& mask, const OptionalTensor& weight) {
  Call call("bincount2d", "rows", rows);
  call.require(size.size() == 2, "size must have 2 entries, got ", size);
  for (const int64_t side : size) call.require_between("size", side, 0, kMaxBins);
  call.require(size[0] * size[1] <= kMaxBins, "size must make at most 2^30 bins, got ", size);
  call.require(cols.sizes() == rows.sizes(), "cols must have the shape of rows, ", rows.sizes(), ", got ",
               cols.sizes());
  const Inputs inputs = inputs_of(call, rows, call.integer_dtype("rows", rows), dim, mask, weight, cols);
  const Binning binning{.rule = Binning::Rule::kIds, .bins = int(size[0] * size[1]), .columns = int(size[1])};
  return tally(call, inputs, binning, size, is_given(weight));
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("histogram", TORCH_FN(histogram<Number>));
  library.impl("histogram.tensor_bounds", TORCH_FN(histogram<const OptionalTensor&>));
  library.impl("histogram.edges", TORCH_FN(histogram_by_edges));
  library.impl("histogram_edges", TORCH_FN(histogram_edges<Number>));
  library.impl("histogram_edges.tensor_bounds", TORCH_FN(histogram_edges<const OptionalTensor&>));
  library.impl("update_histogram", TORCH_FN(update_histogram));
  library.impl("bincount", TORCH_FN(bincount));
  library.impl("bincount2d", TORCH_FN(bincount2d));
}

}  // namespace gpuops::histogram
