// prefix_sum and ragged_prefix_sum.
#include "binding/call.h"
#include "binding/offsets.h"
#include "scan/scan.h"

namespace gpuops::scan {
namespace {

// The one stride with which dimensions [begin, end) step through memory, if they have one.
std::optional<int64_t> joint_stride(const Tensor& input, int64_t begin, int64_t end) {
  int64_t stride = 1, size = 1;
  for (int64_t dim = end - 1; dim >= begin; --dim) {
    if (input.size(dim) == 1) continue;
    if (size == 1) stride = input.stride(dim);
    if (input.stride(dim) != stride * size) return {};
    size *= input.size(dim);
  }
  return stride;
}

std::optional<Strides> strides_around(const Tensor& input, int64_t dim) {
  const auto outer = joint_stride(input, 0, dim), inner = joint_stride(input, dim + 1, input.dim());
  if (!outer || !inner) return {};
  return Strides{*outer, input.stride(dim), *inner};
}

Tensor sums_along(Call& call, const Tensor& input, int64_t dim, const Segments* segments, bool exclusive,
                  bool reverse, std::optional<at::ScalarType> dtype) {
  const DType input_dtype = call.real_dtype("input", input);
  const at::ScalarType type = dtype.value_or(is_float(input_dtype) ? input.scalar_type() : at::kLong);
  const DType output_dtype = call.real_dtype("dtype", type);
  call.require_type(output_dtype != DType::kBool,
                    "dtype must be an integer or floating-point type, got bool");
  Tensor output = call.empty(input.sizes(), type);
  if (output.numel() == 0) return output;

  const int64_t length = input.dim() ? input.size(dim) : 1, inner = input.dim() ? output.stride(dim) : 1;
  const Strides dense{length * inner, inner, 1};
  const auto strides = input.is_contiguous() ? dense
                       : reads_strides()     ? strides_around(input, dim)
                                             : std::nullopt;
  // Other layouts and conversions go through the output, and so take no more memory.
  const bool is_direct = strides && reads_directly(input_dtype, output_dtype);
  if (!is_direct) output.copy_(input);
  add_up(call, {.input = (is_direct ? input : output).const_data_ptr(),
                .output = output.mutable_data_ptr(),
                .input_dtype = is_direct ? input_dtype : output_dtype,
                .output_dtype = output_dtype,
                .outer = output.numel() / (length * inner),
                .length = length,
                .inner = inner,
                .input_strides = is_direct ? *strides : dense,
                .is_exclusive = exclusive,
                .is_reverse = reverse,
                .segments = segments});
  return output;
}

Tensor prefix_sum(const Tensor& input, int64_t dim, bool exclusive, std::optional<at::ScalarType> dtype,
                  bool reverse) {
  Call call("prefix_sum", "input", input);
  return sums_along(call, input, call.wrap_dim(dim, input.dim()), nullptr, exclusive, reverse, dtype);
}

Tensor ragged_prefix_sum(const Tensor& input, const Tensor& offsets, bool exclusive, bool reverse,
                         std::optional<at::ScalarType> dtype) {
  Call call("ragged_prefix_sum", "input", input);
  call.require(input.dim() > 0, "input must be at least 1-D, got shape []");
  const Offsets checked(call, offsets);
  const Segments segments = checked.segments_of(input.size(0));
  return sums_along(call, input, 0, &segments, exclusive, reverse, dtype);
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("prefix_sum", TORCH_FN(prefix_sum));
  library.impl("ragged_prefix_sum", TORCH_FN(ragged_prefix_sum));
}

}  // namespace gpuops::scan
