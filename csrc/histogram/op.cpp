// histogram, histogram_edges, the running histogram, bincount and bincount2d: from tensors to Samples.
#include <ATen/Context.h>

#include "binding/bounds.h"
#include "binding/row_view.h"
#include "histogram/api.h"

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

// The result points into `held`, which the caller must keep.
TensorBound tensor_bound(const Call& call, const char* argument, const OptionalTensor& bound,
                         const Shape& rows, Tensor& held) {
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

// Checks the bounds that the host can read without waiting for a GPU.
void check_host_bounds(const Call& call, const TensorBounds& bounds, int64_t rows) {
  const auto is_per_row = [](const TensorBound& bound) { return bound.is_on_host && bound.stride != 0; };
  const auto read = [&](const char* argument, const TensorBound& bound, double by_default, int64_t row) {
    if (!bound.is_given) return by_default;
    if (bound.data && !bound.is_on_host) return double(NAN);
    const double value = bound.of_row(row);
    call.require(is_finite(value), argument, " must be finite, got ", value);
    return value;
  };
  if (!is_per_row(bounds.low) && !is_per_row(bounds.high)) rows = 1;
  for (int64_t row = 0; row < rows; ++row) {
    const double low = read("min", bounds.low, bounds.defaults.low, row);
    const double high = read("max", bounds.high, bounds.defaults.high, row);
    call.require(!(low > high), "min must be at most max, got ", low, " and ", high);
  }
}

Binning even_bins(Call& call, const Inputs& inputs, int64_t bins, const OptionalTensor& min,
                  const OptionalTensor& max) {
  const Samples& samples = inputs.rows();
  call.require_between("bins", bins, 1, kMaxBins);
  Tensor lows, highs;
  TensorBounds bounds{tensor_bound(call, "min", min, inputs.shape_with({}), lows),
                      tensor_bound(call, "max", max, inputs.shape_with({}), highs),
                      default_bounds(samples.values.dtype, bins)};
  check_host_bounds(call, bounds, samples.rows);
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
    const bool is_deterministic = at::globalContext().deterministicAlgorithms();
    sum_weights(call, inputs.rows(), binning, is_deterministic, result.mutable_data_ptr<double>());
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

// `table` is contiguous and on the host. Neighbours may be equal, as those of `histogram_edges` can be.
template <class Edge>
void check_edges_rise(const Call& call, const Tensor& table) {
  const Edge* all = static_cast<const Edge*>(table.const_data_ptr());
  const int64_t count = table.size(-1), total = table.numel();
  for (const Edge* edges = all; edges < all + total; edges += count) {
    const Edge* fall = std::adjacent_find(edges, edges + count, [](Edge a, Edge b) { return !(a <= b); });
    if (fall != edges + count)
      call.require(false, "edges must rise, got ", fall[0], " and then ", fall[1], " at index ",
                   fall - edges);
  }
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
  if (table.is_cpu()) {
    const auto check = !are_integers                   ? check_edges_rise<double>
                       : is_signed_integer(edge_dtype) ? check_edges_rise<int64_t>
                                                       : check_edges_rise<uint64_t>;
    check(call, table);
  }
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
  write_edges(call, samples.rows, binning, is_narrow ? DType::kFloat32 : DType::kFloat64,
              edges.mutable_data_ptr());
  return edges;
}

constexpr int64_t kGridSize = sizeof(Grid) / sizeof(double);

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
  const Tensor old_grids = call.broadcast("grid", grid, inputs.shape_with(kGridSize)).contiguous();

  const Tensor new_counts = call.empty(old_counts.sizes(), at::kLong);
  const Tensor grids = call.empty(old_grids.sizes(), at::kDouble);
  if (samples.rows == 0) return {new_counts, grids};
  if (samples.per_row() == 0) new_counts.zero_();
  const auto state_in = [&](const Tensor& counts, const Tensor& grids) {
    // The entry only reads the old state, whose tensors may share their memory with others.
    const auto data = [](const Tensor& tensor) { return const_cast<void*>(tensor.const_data_ptr()); };
    return RunningState{int(bins), static_cast<int64_t*>(data(counts)), static_cast<Grid*>(data(grids))};
  };
  update_running(call, samples, state_in(old_counts, old_grids), state_in(new_counts, grids));
  return {new_counts, grids};
}

// Checks a tensor that will be changed in place, and returns its memory.
template <class T>
T* state_of(const Call& call, const char* argument, const Tensor& tensor, at::IntArrayRef shape) {
  call.require_same_device(argument, tensor);
  call.require_dtype(tensor.scalar_type() == c10::CppTypeToScalarType<T>::value, argument,
                     sizeof(T) == 8 ? "int64" : "int16", tensor);
  call.require(tensor.sizes() == shape && tensor.is_contiguous(), argument, " must be contiguous, of shape ",
               shape, ", got shape ", tensor.sizes(), " and strides ", tensor.strides());
  return tensor.mutable_data_ptr<T>();
}

void accumulate_histogram(const Tensor& input, const Tensor& counts, const Tensor& grid_bits,
                          const Tensor& pages, const Tensor& octave_counts, const Tensor& page_numbers,
                          Dims dim) {
  Call call("nn.RunningHistogram", "input", input);
  const Inputs inputs = inputs_of(call, input, call.real_dtype("input", input), dim, {});
  const Samples& samples = inputs.rows();
  const int64_t rows = samples.rows, bins = counts.dim() ? counts.size(-1) : 0;
  const int64_t page_count = pages.dim() > 1 ? pages.size(-2) : 0;
  call.require_between("the last size of counts", bins, 2, kMaxRunningBins);
  call.require_between("the number of pages", page_count, 1, kOctaves);
  int64_t* kept_counts = state_of<int64_t>(call, "counts", counts, inputs.shape_with(bins));
  Grid* kept_grids =
      reinterpret_cast<Grid*>(state_of<int64_t>(call, "grid_bits", grid_bits, inputs.shape_with(kGridSize)));
  const Sketch sketch{rows, int(page_count),
                      state_of<int64_t>(call, "pages", pages, inputs.shape_with({page_count, kPageSize})),
                      state_of<int64_t>(call, "octave_counts", octave_counts, inputs.shape_with(kOctaves)),
                      state_of<int16_t>(call, "page_numbers", page_numbers, inputs.shape_with(kOctaves))};
  if (input.numel() > 0) accumulate(call, samples, {int(bins), kept_counts, kept_grids}, sketch);
}

Tensor bincount(const Tensor& ids, int64_t size, Dims dim, const OptionalTensor& mask,
                const OptionalTensor& weight) {
  Call call("bincount", "ids", ids);
  call.require_between("size", size, 0, kMaxBins);
  const Inputs inputs = inputs_of(call, ids, call.integer_dtype("ids", ids), dim, mask, weight);
  return tally(call, inputs, Binning::of_ids(size), size, is_given(weight));
}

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

#ifdef GPUOPS_CUDA
TORCH_LIBRARY_IMPL(gpuops_nn, CUDA, library) {
#else
TORCH_LIBRARY_IMPL(gpuops_nn, CPU, library) {
#endif
  library.impl("accumulate_histogram", TORCH_FN(accumulate_histogram));
}

}  // namespace gpuops::histogram
