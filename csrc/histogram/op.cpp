// histogram, histogram.edges, histogram_edges, bincount and bincount2d: from tensors to Samples.
#include <ATen/Context.h>

#include "binding/bounds.h"
#include "binding/operators.h"
#include "histogram/histogram.h"

namespace gpuops::histogram {
namespace {

using Dims = at::OptionalIntArrayRef;

// The tensors that are read together, and their view as rows.
class Inputs {
 public:
  Inputs(const Call& call, const Tensor& values, DType dtype, Dims dims, const OptionalTensor& mask,
         const OptionalTensor& weight = {}, const Tensor& columns = {}) {
    add(&Samples::values, values, dtype);
    if (columns.defined()) add(&Samples::columns, columns, call.integer_dtype("cols", columns));
    if (is_given(mask)) {
      call.require_mask(*mask);
      add(&Samples::mask, call.broadcast("mask", *mask, values.sizes()), DType::kBool);
    }
    if (is_given(weight)) {
      add(&Samples::weights, call.broadcast("weight", *weight, values.sizes()),
          call.real_dtype("weight", *weight));
    }
    split_dims(call, values, dims);
    if (!describe()) {
      copy_into_rows();
      describe();
    }
  }

  const Samples& samples() const { return samples_; }

  Shape shape_with(at::IntArrayRef bins) const {
    Shape shape = kept_shape_;
    shape.append(bins.begin(), bins.end());
    return shape;
  }

 private:
  struct Input {
    Operand Samples::* role;
    Tensor tensor;
  };

  // Neighbouring dimensions that every tensor steps through as one, named by the innermost.
  struct Axis {
    int64_t dim, size;
  };

  void add(Operand Samples::* role, const Tensor& tensor, DType dtype) {
    inputs_.push_back({role, tensor});
    (samples_.*role).dtype = dtype;
  }

  void split_dims(const Call& call, const Tensor& values, Dims dims) {
    c10::SmallVector<bool, 8> is_counted(max(values.dim(), 1), !dims.has_value());
    for (const int64_t dim : dims.value_or(at::IntArrayRef{})) {
      const bool is_repeated = std::exchange(is_counted[call.wrap_dim(dim, values.dim())], true);
      call.require(!is_repeated, "dim must name each dimension once, got ", *dims);
    }
    for (int64_t dim = 0; dim < values.dim(); ++dim) {
      (is_counted[dim] ? counted_ : kept_).push_back(dim);
      if (!is_counted[dim]) kept_shape_.push_back(values.size(dim));
    }
    // The order of counting is free, so it follows memory.
    std::sort(counted_.begin(), counted_.end(), [&](int64_t a, int64_t b) {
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

  // Fails if the layout has more axes than Samples has.
  bool describe() {
    const auto rows = coalesce(kept_), counted = coalesce(counted_);
    if (rows.size() > kMaxRowDims || counted.size() > 2) return false;
    for (size_t i = 0; i < rows.size(); ++i) samples_.rows *= samples_.row_sizes[i] = rows[i].size;
    if (counted.size() > 0) samples_.run_length = counted[0].size;
    if (counted.size() > 1) samples_.runs = counted[1].size;
    for (const auto& [role, tensor] : inputs_) {
      Operand& operand = samples_.*role;
      operand.data = tensor.const_data_ptr();
      for (size_t i = 0; i < rows.size(); ++i) operand.row_strides[i] = tensor.stride(rows[i].dim);
      if (counted.size() > 0) operand.stride = tensor.stride(counted[0].dim);
      if (counted.size() > 1) operand.run_stride = tensor.stride(counted[1].dim);
    }
    return true;
  }

  void copy_into_rows() {
    Shape order = kept_;
    order.append(counted_);
    for (Input& input : inputs_) input.tensor = input.tensor.permute(order).contiguous();
    std::iota(kept_.begin(), kept_.end(), 0);
    std::iota(counted_.begin(), counted_.end(), kept_.size());
  }

  c10::SmallVector<Input, 4> inputs_;
  Shape kept_, counted_, kept_shape_;
  Samples samples_;
};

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
  if (result.numel() == 0 || inputs.samples().per_row() == 0) return result.zero_();
  if (is_weighted) {
    const bool reproducibly = at::globalContext().deterministicAlgorithms();
    sum_weights(call, inputs.samples(), binning, reproducibly, result.mutable_data_ptr<double>());
  } else {
    count(call, inputs.samples(), binning, result.mutable_data_ptr<int64_t>());
  }
  return result;
}

Tensor histogram(const Tensor& input, int64_t bins, std::optional<double> min, std::optional<double> max,
                 Dims dim, const OptionalTensor& mask, const OptionalTensor& weight) {
  Call call("histogram", "input", input);
  const Inputs inputs(call, input, call.real_dtype("input", input), dim, mask, weight);
  return tally(call, inputs, even_bins(call, inputs.samples(), bins, min, max), bins, is_given(weight));
}

Tensor histogram_by_edges(const Tensor& input, const Tensor& edges, Dims dim, const OptionalTensor& mask,
                          const OptionalTensor& weight) {
  Call call("histogram", "input", input);
  const Inputs inputs(call, input, call.real_dtype("input", input), dim, mask, weight);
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
  const Inputs inputs(call, input, call.real_dtype("input", input), dim, mask);
  const Samples& samples = inputs.samples();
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
  const Inputs inputs(call, ids, call.integer_dtype("ids", ids), dim, mask, weight);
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
  const Inputs inputs(call, rows, call.integer_dtype("rows", rows), dim, mask, {}, cols);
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
