// prefix_sum and ragged_prefix_sum.
#include "binding/merged_dims.h"
#include "binding/offsets.h"
#include "scan/api.h"

namespace gpuops::scan {
namespace {

// The input's strides as [outer, length, inner], if it has such strides and the backend takes them.
std::optional<Strides> strides_around(const Tensor& input, int64_t dim) {
  if (!input.is_cpu()) return {};
  const MergedDims outer = merge_dims(input, 0, dim), inner = merge_dims(input, dim + 1, input.dim());
  if (outer.size() > 1 || inner.size() > 1) return {};
  const auto stride = [&](const MergedDims& dims) {
    return dims.empty() ? 1 : input.stride(dims[0].innermost);
  };
  return Strides{stride(outer), input.stride(dim), stride(inner)};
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
  Scan scan{.input = output.const_data_ptr(),
            .output = output.mutable_data_ptr(),
            .input_dtype = output_dtype,
            .output_dtype = output_dtype,
            .outer = output.numel() / (length * inner),
            .length = length,
            .inner = inner,
            .is_exclusive = exclusive,
            .is_reverse = reverse,
            .segments = segments};
  const auto strides = input.is_contiguous() ? scan.input_strides : strides_around(input, dim);
  if (strides && can_sum(input_dtype, output_dtype)) {
    scan.input = input.const_data_ptr(), scan.input_dtype = input_dtype, scan.input_strides = *strides;
  } else {
    output.copy_(input);  // Other layouts and dtypes are summed in place, and so take no more memory.
  }
  prefix_sums(call, scan);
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
