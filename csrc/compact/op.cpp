// compact, compact_if, compact_indices, nonzero and expand_counts. Each first counts, and then fills its
// outputs.
#include <ATen/Context.h>

#include "binding/counted_result.h"
#include "binding/operators.h"
#include "compact/compact.h"
#include "core/method.h"

namespace gpuops::compact {
namespace {

using Size = std::optional<int64_t>;

// From here on, listing the kept rows first costs little beside moving them.
constexpr int64_t kLeastWideRowBytes = 256;

Mask flat(const Tensor& contiguous_mask) {
  return {static_cast<const uint8_t*>(contiguous_mask.const_data_ptr()), contiguous_mask.numel()};
}

FillPattern repeated(int64_t fill) { return {uint64_t(fill), uint64_t(fill)}; }

struct Dimension {
  int64_t size, stride;
};

// Dimensions [begin, end), innermost first, with their strides in bytes. The first starts as `innermost`.
c10::SmallVector<Dimension, 8> merged(const Tensor& tensor, int64_t begin, int64_t end, Dimension innermost) {
  c10::SmallVector<Dimension, 8> dims{innermost};
  for (int64_t dim = end - 1; dim >= begin; --dim) {
    const Dimension next{tensor.size(dim), tensor.stride(dim) * tensor.element_size()};
    if (dims.back().size == 1) {
      dims.back() = next;
    } else if (next.size == 1 || next.stride == dims.back().size * dims.back().stride) {
      dims.back().size *= next.size;
    } else {
      dims.push_back(next);
    }
  }
  return dims;
}

// Nothing, if there are too many dimensions that do not merge.
std::optional<RowSource> row_source(const Tensor& input, int64_t row_dims, const Tensor& output) {
  auto rows = merged(input, 0, row_dims, {1, 0});
  auto within_row = merged(input, row_dims, input.dim(), {input.element_size(), 1});
  if (max(rows.size(), within_row.size()) > Dimensions::kMost) return {};

  // Only bytes, and only if strided, start with something other than a contiguous run.
  const int64_t run_bytes = within_row[0].stride == 1 ? within_row[0].size : 1;
  uintptr_t bits = reinterpret_cast<uintptr_t>(input.const_data_ptr()) | run_bytes | kVectorBytes;
  for (const Dimension& dim : rows) bits |= dim.stride;
  for (const Dimension& dim : at::ArrayRef<Dimension>(within_row).slice(1)) bits |= dim.stride;
  const int unit = bits & -bits;
  within_row[0] = {within_row[0].size / unit, within_row[0].stride * unit};

  const uint64_t limit = max(input.nbytes(), output.nbytes());
  const auto in_units = [&](at::ArrayRef<Dimension> dims) {
    Dimensions result{int(dims.size())};
    for (int i = 0; i < result.count; ++i)
      result.sizes[i] = {uint64_t(dims[i].size), limit}, result.strides[i] = dims[i].stride / unit;
    return result;
  };
  return RowSource{input.const_data_ptr(),
                   unit,
                   {output.nbytes() / output.size(0) / unit, limit},
                   {uint64_t(run_bytes / unit), limit},
                   in_units(rows),
                   in_units(within_row)};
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
  ResultCount count(call, size);
  const Tensor kept = mask.contiguous();
  const GroupOffsets offsets = count_kept(call, flat(kept), count.target());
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
      gather_rows(call, flat(kept), offsets, input.contiguous().const_data_ptr(), row_bytes, padded);
      continue;
    }
    if (!positions) {
      positions = call.scratch<int64_t>(rows);
      gather_positions(call, flat(kept), offsets, {positions, rows, repeated(-1)});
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
  const Tensor elements = input.contiguous();
  return visit_width(width_of(dtype), [&]<class Bits>(Bits) {
    const Condition<Bits> condition(dtype, relation);
    Test<Bits> test{};
    if (!is_value_on_gpu) test.known = condition.against(value);
#ifdef GPUOPS_CUDA
    if (is_value_on_gpu) test = test_on_gpu(call, condition, value);
#endif
    const auto* bits = static_cast<const Bits*>(elements.const_data_ptr());
    if (!size) select(call, bits, input.numel(), test, false, {}, count.data());
    Tensor output = call.empty(count.rows(), input.scalar_type());
    select(call, bits, input.numel(), test, stable || at::globalContext().deterministicAlgorithms(),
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
  const Tensor kept = mask.contiguous();
  const GroupOffsets offsets = count_kept(call, flat(kept), count.target());
  Tensor positions = call.empty(count.rows(), at::kLong);
  gather_positions(call, flat(kept), offsets,
                   {positions.mutable_data_ptr(), positions.numel(), repeated(fill)});
  return {std::move(positions), count.tensor};
}

std::tuple<Tensor, Tensor> nonzero(const Tensor& input, Size size, int64_t fill) {
  Call call("nonzero", "input", input);
  const DType dtype = call.real_dtype("input", input);
  call.require(input.dim() <= Axes::kMost, "input must have at most ", Axes::kMost, " dimensions, got ",
               input.dim());
  ResultCount count(call, size);
  const Tensor elements = input.contiguous();
  Mask mask = flat(elements);
  if (const int width = width_of(dtype); width > 1) {
    uint8_t* keep = call.scratch<uint8_t>(mask.length);
    const uint64_t sign = uint64_t(is_float(dtype)) << (8 * width - 1);
    mask_nonzero(call, elements.const_data_ptr(), mask.length, width, ~sign, keep);
    mask.bytes = keep;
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
  const Tensor elements = counts.contiguous();
  const int width = width_of(dtype),
            value_bits = dtype == DType::kBool ? 1 : min(8 * width - is_signed_integer(dtype), 63);
  const uint64_t most = (uint64_t(1) << value_bits) - 1;
  const Counts items{elements.const_data_ptr(), counts.numel(), width, most,
                     is_signed_integer(dtype) ? 0 : most};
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
