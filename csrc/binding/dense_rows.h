// Tells whether a kernel can move the rows of a tensor as they lie. A row is all that follows one dimension.
#pragma once

#include "binding/merged_dims.h"

namespace gpuops {

// Whether each row is in one piece. The step from one row to the next may be anything.
inline bool has_dense_rows(const Tensor& tensor, int64_t dim) {
  const MergedDims inner = merge_dims(tensor, dim + 1, tensor.dim());
  return inner.empty() || (inner.size() == 1 && tensor.stride(inner[0].innermost) == 1);
}

// The dimensions before `dim` number the *slabs*, each of which is a table of rows. Returns the stride from
// one slab to the next, if that is always the same.
inline std::optional<int64_t> slab_stride(const Tensor& tensor, int64_t dim) {
  const MergedDims outer = merge_dims(tensor, 0, dim);
  if (outer.size() > 1) return {};
  return outer.empty() ? 0 : tensor.stride(outer[0].innermost);
}

}  // namespace gpuops
