// compact, compact_if, compact_indices and expand_counts. Each first counts, and then fills its outputs.
#include <ATen/ops/result_type.h>

#include "binding/counted_result.h"
#include "compact/comparison.h"

namespace gpuops::compact {
namespace {

using Size = std::optional<int64_t>;

Mask flat(const Tensor& contiguous_mask) {
  return {static_cast<const uint8_t*>(contiguous_mask.const_data_ptr()), contiguous_mask.numel()};
}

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
  const ResultCount count(call, size);
  const Tensor kept = mask.contiguous();
  const GroupOffsets offsets = count_kept(call, flat(kept), count.data());
  const int64_t rows = count.rows();

  std::vector<Tensor> outputs;
  for (const Tensor& input : inputs) {
    Shape shape{rows};
    shape.append(input.sizes().begin() + mask.dim(), input.sizes().end());
    const Tensor output = call.empty(shape, input.scalar_type());
    if (output.numel() > 0) {
      gather_rows(call, flat(kept), offsets, input.contiguous().const_data_ptr(), output.nbytes() / rows,
                  {output.mutable_data_ptr(), rows, fills[outputs.size()]});
    }
    outputs.push_back(output);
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
  const bool is_known = op == "lt" || op == "le" || op == "gt" || op == "ge" || op == "eq" || op == "ne";
  call.require(is_known, "op must be lt, le, gt, ge, eq or ne, got '", op, "'");
  if (op == "ne") return {true, false, true, true};
  return {op[0] == 'l', op[1] != 't', op[0] == 'g', false};
}

// As torch compares: both sides become the type that it promotes them to, even where that rounds or wraps.
template <class Bits>
Comparison<Bits> comparison_like_torch(DType dtype, DType common, Relation relation,
                                       const at::Scalar& value) {
  const bool is_integer = value.isIntegral(true), is_huge = value.type() == at::kUInt64;
  const auto convert = [&]<class T>(T) {
    return is_huge ? T(value.toUInt64()) : is_integer ? T(value.toLong()) : T(value.toDouble());
  };
  return visit_dtype(common, [&]<class T>(T) {
    using Wide =
        std::conditional_t<kIsHalfFloat<T>, float, std::conditional_t<std::is_same_v<T, Bool>, int, T>>;
    const auto rounded = [](Wide x) { return Wide(std::conditional_t<kIsHalfFloat<T>, T, Wide>(x)); };
    return comparison_for<Bits>(dtype, relation,
                                [&, constant = rounded(convert(Wide{}))](Bits bits) -> std::partial_ordering {
                                  return rounded(decode<Wide>(dtype, bits)) <=> constant;
                                });
  });
}

std::tuple<Tensor, Tensor> compact_if(const Tensor& input, std::string_view op, const at::Scalar& value,
                                      Size size, const at::Scalar& fill, bool stable) {
  Call call("compact_if", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const Relation relation = relation_named(call, op);
  call.require_type(!value.isComplex(), "value must be a real number, got ", value);
  const DType common = is_float(dtype) ? dtype : call.real_dtype("value", at::result_type(input, value));
  const auto padding = fill_pattern(call, fill, input.scalar_type());
  const ResultCount count(call, size);
  const Tensor elements = input.contiguous();
  return visit_width(width_of(dtype), [&]<class Bits>(Bits) {
    const auto comparison = comparison_like_torch<Bits>(dtype, common, relation, value);
    const auto* bits = static_cast<const Bits*>(elements.const_data_ptr());
    if (!size) select(call, bits, input.numel(), comparison, false, {}, count.data());
    Tensor output = call.empty(count.rows(), input.scalar_type());
    select(call, bits, input.numel(), comparison, stable,
           {output.mutable_data_ptr(), output.numel(), padding}, count.data());
    return std::tuple(std::move(output), count.tensor);
  });
}

std::tuple<Tensor, Tensor> compact_indices(const Tensor& mask, Size size, int64_t fill) {
  Call call("compact_indices", "mask", mask);
  call.require_mask(mask);
  const ResultCount count(call, size);
  const Tensor kept = mask.contiguous();
  const GroupOffsets offsets = count_kept(call, flat(kept), count.data());
  Tensor positions = call.empty(count.rows(), at::kLong);
  gather_positions(call, flat(kept), offsets,
                   {positions.mutable_data_ptr(), positions.numel(), {uint64_t(fill), uint64_t(fill)}});
  return {std::move(positions), count.tensor};
}

std::tuple<Tensor, Tensor, Tensor> expand_counts(const Tensor& counts, Size size) {
  Call call("expand_counts", "counts", counts);
  const DType dtype = call.integer_dtype("counts", counts);
  const ResultCount count(call, size);
  const Tensor elements = counts.contiguous();
  const int width = width_of(dtype),
            value_bits = dtype == DType::kBool ? 1 : min(8 * width - is_signed_integer(dtype), 63);
  const uint64_t most = (uint64_t(1) << value_bits) - 1;
  const Counts items{elements.const_data_ptr(), counts.numel(), width, most,
                     is_signed_integer(dtype) ? 0 : most};
  const GroupOffsets offsets = sum_counts(call, items, count.data());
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
  library.impl("compact_indices", TORCH_FN(compact_indices));
  library.impl("expand_counts", TORCH_FN(expand_counts));
}

}  // namespace gpuops::compact
