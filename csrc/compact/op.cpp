// compact and its inverse, compact_if, compact_indices, nonzero and expand_counts.
#include <ATen/Context.h>

#include "binding/counted_result.h"
#include "compact/op.h"

namespace gpuops::compact {
namespace {

using Size = std::optional<int64_t>;

FillPattern repeated(int64_t fill) { return {uint64_t(fill), uint64_t(fill)}; }

std::tuple<std::vector<Tensor>, Tensor> compact_all(const char* argument, at::TensorList inputs,
                                                    const Tensor& mask, Size size, const at::Scalar& fill) {
  Call call("compact", "mask", mask);
  call.require_mask(mask);
  c10::SmallVector<FillPattern, 4> fills;
  for (const Tensor& input : inputs) {
    call.require_same_device(argument, input);
    call.require(input.dim() >= mask.dim() && input.sizes().slice(0, mask.dim()) == mask.sizes(),
                 "mask must have the shape of the leading dimensions of ", argument, ", ", input.sizes(),
                 ", got ", mask.sizes());
    fills.push_back(fill_pattern(call, fill, input.scalar_type()));
  }
  ResultCount count(call, size);
  const Flattened bytes(call, "mask", mask, DType::kBool);
  CountedMask kept = count_nonzero(call, bytes.items(), count.target());
  const int64_t rows = count.rows();

  std::vector<Tensor> outputs;
  for (const Tensor& input : inputs) {
    Shape shape{rows};
    shape.append(input.sizes().begin() + mask.dim(), input.sizes().end());
    const Tensor& output = outputs.emplace_back(call.empty(shape, input.scalar_type()));
    if (output.numel() == 0) continue;
    gather_rows(call, kept, RowsOfTensor(input, mask.dim()).rows(output.nbytes() / rows),
                {output.mutable_data_ptr(), rows, fills[outputs.size() - 1]});
  }
  return {std::move(outputs), count.tensor};
}

std::tuple<Tensor, Tensor> compact(const Tensor& input, const Tensor& mask, Size size,
                                   const at::Scalar& fill) {
  auto [outputs, count] = compact_all("input", input, mask, size, fill);
  return {std::move(outputs[0]), std::move(count)};
}

std::tuple<std::vector<Tensor>, Tensor> compact_list(at::TensorList inputs, const Tensor& mask, Size size,
                                                     const at::Scalar& fill) {
  return compact_all("inputs", inputs, mask, size, fill);
}

// The gradient of compact: zeros, but for `rows` in the places that the mask keeps.
Tensor uncompact(const Tensor& rows, const Tensor& mask) {
  Call call("_uncompact", "mask", mask);
  call.require_mask(mask);
  call.require_same_device("rows", rows);
  call.require(rows.dim() > 0, "rows must have at least one dimension, got none");
  Shape shape(mask.sizes());
  shape.append(rows.sizes().begin() + 1, rows.sizes().end());
  Tensor output = call.empty(shape, rows.scalar_type());
  if (output.numel() == 0) return output;
  const Flattened bytes(call, "mask", mask, DType::kBool);
  const Tensor source = rows.contiguous();
  scatter_rows(call, count_nonzero(call, bytes.items(), call.scratch<int64_t>(1)),
               {source.const_data_ptr(), source.size(0), nullptr, output.mutable_data_ptr(),
                int64_t(output.nbytes()) / mask.numel(), false});
  return output;
}

// Serves torch's masked_scatter, whose stand-in has checked the arguments. `mask` has the leading dimensions
// of `output`, and without an `input` the call is in place. It returns the number of rows that the mask
// keeps.
Tensor masked_scatter(const Tensor& output, const OptionalTensor& input, const Tensor& mask,
                      const Tensor& source) {
  Call call("_masked_scatter", "output", output);
  call.require_mask(mask);
  const Tensor others = is_given(input) ? input->contiguous() : output, rows = source.contiguous();
  const auto is_like_output = [&](const Tensor& tensor) {
    return tensor.options().type_equal(output.options());
  };
  call.require(output.is_contiguous() && output.numel() > 0 && others.sizes() == output.sizes() &&
                   is_like_output(others) && is_like_output(rows) && mask.dim() <= output.dim() &&
                   mask.sizes() == output.sizes().slice(0, mask.dim()),
               "output must be contiguous and not empty, and the other tensors must match it");
  const Flattened bytes(call, "mask", mask, DType::kBool);
  const int64_t row_bytes = output.nbytes() / mask.numel();
  Tensor count = call.empty({}, at::kLong);
  void* target = output.mutable_data_ptr();
  scatter_rows(call, count_nonzero(call, bytes.items(), count.mutable_data_ptr<int64_t>()),
               {rows.const_data_ptr(), int64_t(rows.nbytes()) / row_bytes, others.const_data_ptr(), target,
                row_bytes, true});
  return count;
}

Relation relation_named(const Call& call, std::string_view op) {
  return call.choice<Relation>("op", op, {"lt", "le", "gt", "ge", "eq", "ne", "any_bits", "no_bits"});
}

std::tuple<Tensor, Tensor> compact_against(Call& call, const Tensor& input, std::string_view op,
                                           Constant value, Size size, const at::Scalar& fill, bool stable) {
  const DType dtype = call.real_dtype("input", input);
  const Relation relation = relation_named(call, op);
  if (relation >= Relation::kAnyBits) {
    call.require_dtype(!is_float(dtype), "input", "an integer type or bool for a test of bits", input);
    call.require_type(!is_float(value.dtype), "value must be an integer for a test of bits, got a float");
  }
  const auto padding = fill_pattern(call, fill, input.scalar_type());
  const ResultCount count(call, size);
  const Flattened elements(call, "input", input, dtype);
  Tensor output;
  const auto allocate = [&] {
    output = call.empty(count.rows(), input.scalar_type());
    return PaddedOutput{output.mutable_data_ptr(), output.numel(), padding};
  };
  const Test test{relation, value, stable || at::globalContext().deterministicAlgorithms()};
  keep_if(call, elements.items(), test, count.data(),
          {.needs_count = !size, .allocate = std::cref(allocate)});
  return {std::move(output), count.tensor};
}

std::tuple<Tensor, Tensor> compact_if(const Tensor& input, std::string_view op, const at::Scalar& value,
                                      Size size, const at::Scalar& fill, bool stable) {
  Call call("compact_if", "input", input);
  call.require_type(!value.isComplex(), "value must be a real number, got ", value);
  const auto against = [&](auto number, DType dtype) {
    return compact_against(call, input, op, {&number, dtype, false}, size, fill, stable);
  };
  if (value.isFloatingPoint()) return against(value.toDouble(), DType::kFloat64);
  return value.type() == at::kUInt64 ? against(value.toUInt64(), DType::kUInt64)
                                     : against(value.toLong(), DType::kInt64);
}

std::tuple<Tensor, Tensor> compact_if_tensor(const Tensor& input, std::string_view op, const Tensor& value,
                                             Size size, const at::Scalar& fill, bool stable) {
  Call call("compact_if", "input", input);
  if (!value.is_cpu()) call.require_same_device("value", value);
  const DType dtype = call.real_dtype("value", value.scalar_type());
  call.require(value.dim() == 0, "value must be a number or a 0-dim tensor, got shape ", value.sizes());
  return compact_against(call, input, op, {value.const_data_ptr(), dtype, !value.is_cpu()}, size, fill,
                         stable);
}

std::tuple<Tensor, Tensor> compact_indices(const Tensor& mask, Size size, int64_t fill) {
  Call call("compact_indices", "mask", mask);
  call.require_mask(mask);
  ResultCount count(call, size);
  const Flattened bytes(call, "mask", mask, DType::kBool);
  const CountedMask kept = count_nonzero(call, bytes.items(), count.target());
  Tensor positions = call.empty(count.rows(), at::kLong);
  const int64_t flat_shape[] = {mask.numel()};
  list_coordinates(call, kept, flat_shape, {positions.mutable_data_ptr(), positions.numel(), repeated(fill)});
  return {std::move(positions), count.tensor};
}

Flattened elements_to_list(const Call& call, const Tensor& input) {
  const DType dtype = call.real_dtype("input", input);
  call.require(input.dim() <= kMostCoordinates, "input must have at most ", kMostCoordinates,
               " dimensions, got ", input.dim());
  return {call, "input", input, dtype};
}

std::tuple<Tensor, Tensor> nonzero(const Tensor& input, Size size, int64_t fill) {
  Call call("nonzero", "input", input);
  const Flattened elements = elements_to_list(call, input);
  ResultCount count(call, size);
  const CountedMask kept = count_nonzero(call, elements.items(), count.target());
  Tensor indices = call.empty({count.rows(), input.dim()}, at::kLong);
  list_coordinates(call, kept, {input.sizes().data(), input.sizes().size()},
                   {indices.mutable_data_ptr(), indices.size(0), repeated(fill)});
  return {std::move(indices), count.tensor};
}

// Serves torch's nonzero, whose result is column-major.
Tensor nonzero_transposed(const Tensor& input) {
  Call call("_nonzero_transposed", "input", input);
  const Flattened elements = elements_to_list(call, input);
  ResultCount count(call, {});
  const CountedMask kept = count_nonzero(call, elements.items(), count.target());
  Tensor indices = call.empty({input.dim(), count.rows()}, at::kLong);
  list_by_dimension(call, kept, {input.sizes().data(), input.sizes().size()},
                    indices.mutable_data_ptr<int64_t>(), indices.size(1));
  return indices;
}

std::tuple<Tensor, Tensor, Tensor> expand_counts(const Tensor& counts, Size size) {
  Call call("expand_counts", "counts", counts);
  const DType dtype = call.integer_dtype("counts", counts);
  ResultCount count(call, size);
  const Flattened elements(call, "counts", counts, dtype);
  const GroupOffsets offsets = sum_counts(call, elements.items(), count.target());
  const int64_t rows = count.rows();
  Tensor owners = call.empty(rows, at::kLong), ranks = call.empty(rows, at::kLong);
  expand(call, elements.items(), offsets,
         {owners.mutable_data_ptr<int64_t>(), ranks.mutable_data_ptr<int64_t>(), rows});
  return {std::move(owners), std::move(ranks), count.tensor};
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("compact", TORCH_FN(compact));
  library.impl("compact.list", TORCH_FN(compact_list));
  library.impl("_uncompact", TORCH_FN(uncompact));
  library.impl("_masked_scatter", TORCH_FN(masked_scatter));
  library.impl("compact_if", TORCH_FN(compact_if));
  library.impl("compact_if.tensor", TORCH_FN(compact_if_tensor));
  library.impl("nonzero", TORCH_FN(nonzero));
  library.impl("_nonzero_transposed", TORCH_FN(nonzero_transposed));
  library.impl("compact_indices", TORCH_FN(compact_indices));
  library.impl("expand_counts", TORCH_FN(expand_counts));
}

}  // namespace gpuops::compact
