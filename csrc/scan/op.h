// The way from tensors to a Scan.
#pragma once

#include "binding/merged_dims.h"
#include "scan/api.h"

namespace gpuops::scan {

// The input's strides as [outer, length, inner], if it has such strides and the backend takes them.
inline std::optional<Strides> strides_around(const Tensor& input, int64_t dim) {
  if (!input.is_cpu()) return {};
  const MergedDims outer = merge_dims(input, 0, dim), inner = merge_dims(input, dim + 1, input.dim());
  if (outer.size() > 1 || inner.size() > 1) return {};
  const auto stride = [&](const MergedDims& dims) {
    return dims.empty() ? 1 : input.stride(dims[0].innermost);
  };
  return Strides{stride(outer), input.stride(dim), stride(inner)};
}

// The scan of a contiguous input along `dim`. The output is fresh, has the input's shape, and is not empty.
inline Scan contiguous_scan(const Call& call, const Tensor& output, const Tensor& input, int64_t dim) {
  const int64_t length = output.dim() ? output.size(dim) : 1, inner = output.dim() ? output.stride(dim) : 1;
  return {.input = input.const_data_ptr(),
          .output = output.mutable_data_ptr(),
          .input_dtype = call.real_dtype("input", input.scalar_type()),
          .output_dtype = call.real_dtype("dtype", output.scalar_type()),
          .outer = output.numel() / (length * inner),
          .length = length,
          .inner = inner};
}

// The same for any input. If the kernels cannot read its layout or its dtype, it is copied into the output
// and scanned in place, which takes no more memory.
inline Scan scan_into(const Call& call, const Tensor& output, const Tensor& input, int64_t dim,
                      bool can_read_dtype) {
  Scan scan = contiguous_scan(call, output, input, dim);
  const auto strides = input.is_contiguous() ? scan.input_strides : strides_around(input, dim);
  if (strides && can_read_dtype) return scan.input_strides = *strides, scan;
  output.copy_(input);
  return contiguous_scan(call, output, output, dim);
}

}  // namespace gpuops::scan
