// compact, compact_if, compact_indices, nonzero and expand_counts. Each first counts, and then fills its
// outputs.
#include <ATen/Context.h>

#include "binding/counted_result.h"
#include "binding/operators.h"
#include "compact/compact.h"
#include "compact/op.h"
#include "core/method.h"

namespace gpuops::compact {
namespace {

using Size = std::optional<int64_t>;

// From here on, listing the kept rows first costs little beside moving them.
constexpr int64_t kLeastWideRowBytes = 256;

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
  const Flattened kept(call, "mask", mask);
  const GroupOffsets offsets = count_kept(call, kept.items(), count.target());
  const int64_t rows = count.rows();

  std::vector<Tensor> outputs;
  int64_t* positions = nullptr;
  for (const Tensor& input : inputs) {
    Shape shape{rows};
    shape.append(input.sizes().begin() + mask.dim(), input.sizes().end());
    const Tensor& output = outputs.emplace_back(call.empty(shape, input.scalar_type()));
    if (output.numel() == 0) continue;
    const PaddedOutput padded{output.mutable_data_ptr(), rows, fills[outputs.size() - 1]};
    const int64_t row_bytes = output.nbytes() / rows;
    const bool is_wide_or_strided = row_bytes >= kLeastWideRowBytes || !input.is_contiguous();
    const auto source = prefers("compact.by_position", is_wide_or_strided)
                            ? row_source(input, mask.dim(), output)
                            : std::nullopt;
    if (!source) {
      settle_for("compact.by_group");
      gather_rows(call, kept.items(), offsets, input.contiguous().const_data_ptr(), row_bytes, padded);
      continue;
    }
    if (!positions) {
      positions = call.scratch<int64_t>(rows);
      gather_positions(call, kept.items(), offsets, {positions, rows, repeated(-1)});
    }
    copy_rows(call, *source, positions, padded);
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

Relation relation_named(const Call& call, std::string_view op) {
  // In the order of Relation.
  constexpr std::string_view kNames[] = {"lt", "le", "gt", "ge", "eq", "ne", "any_bits", "no_bits"};
  const auto* found = std::ranges::find(kNames, op);
  call.require(found != std::end(kNames), "op must be lt, le, gt, ge, eq, ne, any_bits or no_bits, got '", op,
               "'");
  return Relation(found - kNames);
}

std::tuple<Tensor, Tensor> keep_if(Call& call, const Tensor& input, std::string_view op, Constant value,
                                   bool is_value_on_gpu, Size size, const at::Scalar& fill, bool stable) {
  const DType dtype = call.real_dtype("input", input);
  const Relation relation = relation_named(call, op);
  if (relation >= Relation::kAnyBits) {
    call.require_dtype(!is_float(dtype), "input", "an integer type or bool for a test of bits", input);
    call.require_type(!is_float(value.dtype), "value must be an integer for a test of bits, got a float");
  }
  const auto padding = fill_pattern(call, fill, input.scalar_type());
  const ResultCount count(call, size);
  const Flattened elements(call, "input", input);
  return visit_width(width_of(dtype), [&]<class Bits>(Bits) {
    const Condition<Bits> condition(dtype, relation);
    Test<Bits> test{};
    if (!is_value_on_gpu) test.known = condition.against(value);
#ifdef GPUOPS_CUDA
    if (is_value_on_gpu) test = test_on_gpu(call, condition, value);
#endif
    if (!size) select(call, elements.items(), test, false, {}, count.data());
    Tensor output = call.empty(count.rows(), input.scalar_type());
    select(call, elements.items(), test, stable || at::globalContext().deterministicAlgorithms(),
           {output.mutable_data_ptr(), output.numel(), padding}, count.data());
    return std::tuple(std::move(output), count.tensor);
  });
}

std::tuple<Tensor, Tensor> compact_if(const Tensor& input, std::string_view op, const at::Scalar& value,
                                      Size size, const at::Scalar& fill, bool stable) {
  Call call("compact_if", "input", input);
  call.require_type(!value.isComplex(), "value must be a real number, got ", value);
  const auto against = [&](auto number, DType dtype) {
    return keep_if(call, input, op, {&number, dtype}, false, size, fill, stable);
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
  return keep_if(call, input, op, {value.const_data_ptr(), dtype}, !value.is_cpu(), size, fill, stable);
}

std::tuple<Tensor, Tensor> compact_indices(const Tensor& mask, Size size, int64_t fill) {
  Call call("compact_indices", "mask", mask);
  call.require_mask(mask);
  ResultCount count(call, size);
  const Flattened kept(call, "mask", mask);
  const GroupOffsets offsets = count_kept(call, kept.items(), count.target());
  Tensor positions = call.empty(count.rows(), at::kLong);
  gather_positions(call, kept.items(), offsets,
                   {positions.mutable_data_ptr(), positions.numel(), repeated(fill)});
  return {std::move(positions), count.tensor};
}

std::tuple<Tensor, Tensor> nonzero(const Tensor& input, Size size, int64_t fill) {
  Call call("nonzero", "input", input);
  const DType dtype = call.real_dtype("input", input);
  call.require(input.dim() <= Axes::kMost, "input must have at most ", Axes::kMost, " dimensions, got ",
               input.dim());
  ResultCount count(call, size);
  const Flattened elements(call, "input", input);
  Mask mask = elements.items();
  if (const int width = width_of(dtype); width > 1) {
    uint8_t* keep = call.scratch<uint8_t>(elements.stored_count());
    const uint64_t sign = uint64_t(is_float(dtype)) << (8 * width - 1);
    mask_nonzero(call, mask.data, elements.stored_count(), width, ~sign, keep);
    mask.data = keep;
  }
  const GroupOffsets offsets = count_kept(call, mask, count.target());
  Tensor indices = call.empty({count.rows(), input.dim()}, at::kLong);
  const PaddedOutput output{indices.mutable_data_ptr(), indices.size(0), repeated(fill)};
  if (input.dim() == 1) {
    gather_positions(call, mask, offsets, output);
  } else if (indices.numel() > 0) {
    Axes axes{input.dim()};
    for (int64_t dim = input.dim() - 1, stride = 1; dim >= 0; stride *= input.size(dim--))
      axes.axes[dim] = Axis(stride, input.size(dim), mask.length);
    gather_coordinates(call, mask, offsets, axes, output);
  }
  return {std::move(indices), count.tensor};
}

static_assert(std::is_same_v<decltype(nonzero), decltype(operators::nonzero)>);

std::tuple<Tensor, Tensor, Tensor> expand_counts(const Tensor& counts, Size size) {
  Call call("expand_counts", "counts", counts);
  const DType dtype = call.integer_dtype("counts", counts);
  ResultCount count(call, size);
  const Flattened elements(call, "counts", counts);
  const int width = width_of(dtype),
            value_bits = dtype == DType::kBool ? 1 : min(8 * width - is_signed_integer(dtype), 63);
  const uint64_t most = (uint64_t(1) << value_bits) - 1;
  const Counts items{elements.items(), width, most, is_signed_integer(dtype) ? 0 : most};
  const GroupOffsets offsets = sum_counts(call, items, count.target());
  const int64_t rows = count.rows();
  Tensor owners = call.empty(rows, at::kLong), ranks = call.empty(rows, at::kLong);
  expand(call, items, offsets, rows, owners.mutable_data_ptr<int64_t>(), ranks.mutable_data_ptr<int64_t>());
  return {std::move(owners), std::move(ranks), count.tensor};
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("compact", TORCH_FN(compact));
  library.impl("compact.list", TORCH_FN(compact_list));
  library.impl("compact_if", TORCH_FN(compact_if));
  library.impl("compact_if.tensor", TORCH_FN(compact_if_tensor));
  library.impl("nonzero", TORCH_FN(nonzero));
  library.impl("compact_indices", TORCH_FN(compact_indices));
  library.impl("expand_counts", TORCH_FN(expand_counts));
}

}  // namespace gpuops::compact
