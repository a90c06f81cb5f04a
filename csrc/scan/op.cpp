// prefix_sum.
#include "binding/call.h"
#include "scan/scan.h"

namespace gpuops::scan {
namespace {

Tensor prefix_sum(const Tensor& input, int64_t dim, bool exclusive, std::optional<at::ScalarType> dtype) {
  Call call("prefix_sum", "input", input);
  dim = call.wrap_dim(dim, input.dim());
  const DType input_dtype = call.real_dtype("input", input);
  const at::ScalarType type = dtype.value_or(is_float(input_dtype) ? input.scalar_type() : at::kLong);
  const DType output_dtype = call.real_dtype("dtype", type);
  call.require_type(output_dtype != DType::kBool,
                    "dtype must be an integer or floating-point type, got bool");
  Tensor output = call.empty(input.sizes(), type);
  if (output.numel() == 0) return output;

  // Other layouts and conversions go through the output, and so take no more memory.
  const bool is_direct = input.is_contiguous() && reads_directly(input_dtype, output_dtype);
  if (!is_direct) output.copy_(input);
  const int64_t length = input.dim() ? input.size(dim) : 1, inner = input.dim() ? output.stride(dim) : 1;
  add_up(call, {.input = (is_direct ? input : output).const_data_ptr(),
                .output = output.mutable_data_ptr(),
                .input_dtype = is_direct ? input_dtype : output_dtype,
                .output_dtype = output_dtype,
                .outer = output.numel() / (length * inner),
                .length = length,
                .inner = inner,
                .is_exclusive = exclusive});
  return output;
}

}  // namespace

GPUOPS_KERNELS(library) { library.impl("prefix_sum", TORCH_FN(prefix_sum)); }

}  // namespace gpuops::scan
