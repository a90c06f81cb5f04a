// prefix_sum and ragged_prefix_sum.
#include "scan/op.h"

#include "binding/offsets.h"

namespace gpuops::scan {
namespace {

Tensor sums_along(Call& call, const Tensor& input, int64_t dim, const Segments* segments, bool exclusive,
                  bool reverse, std::optional<at::ScalarType> dtype) {
  const DType input_dtype = call.real_dtype("input", input);
  const at::ScalarType type = dtype.value_or(is_float(input_dtype) ? input.scalar_type() : at::kLong);
  const DType output_dtype = call.real_dtype("dtype", type);
  call.require_type(output_dtype != DType::kBool,
                    "dtype must be an integer or floating-point type, got bool");
  Tensor output = call.empty(input.sizes(), type);
  if (output.numel() == 0) return output;
  Scan scan = scan_into(call, output, input, dim, can_sum(input_dtype, output_dtype));
  scan.is_exclusive = exclusive, scan.is_reverse = reverse, scan.segments = segments;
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
