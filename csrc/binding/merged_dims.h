// Merges the dimensions of tensors, so that a kernel has fewer strides to follow.
//
// Two dimensions merge if one step along the outer goes as far in memory as all the steps along the inner.
// Dimensions of size 1 are dropped. So a contiguous tensor has one merged dimension, or none.
#pragma once

#include <algorithm>
#include <numeric>

#include "binding/call.h"

namespace gpuops {

struct MergedDim {
  int64_t size;
  int64_t innermost;  // The dimension whose stride the merged one has.
};

// The innermost comes first.
using MergedDims = c10::SmallVector<MergedDim, 8>;

// `dims` lists dimensions from the outermost to the innermost. The tensors all have one shape, and dimensions
// merge only if they do so in every tensor.
inline MergedDims merge_dims(at::TensorList tensors, at::IntArrayRef dims) {
  MergedDims merged;
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    const auto continues_last = [&](const Tensor& tensor) {
      return tensor.numel() == 0 ||
             tensor.stride(*dim) == tensor.stride(merged.back().innermost) * merged.back().size;
    };
    const int64_t size = tensors[0].size(*dim);
    if (size == 1) continue;
    if (!merged.empty() && std::all_of(tensors.begin(), tensors.end(), continues_last)) {
      merged.back().size *= size;
    } else {
      merged.push_back({size, *dim});
    }
  }
  return merged;
}

// The same for dimensions [begin, end) of one tensor.
inline MergedDims merge_dims(const Tensor& tensor, int64_t begin, int64_t end) {
  Shape dims(end - begin);
  std::iota(dims.begin(), dims.end(), begin);
  return merge_dims(tensor, dims);
}

}  // namespace gpuops
