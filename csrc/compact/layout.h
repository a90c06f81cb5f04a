// Where the elements of a strided view lie.
#pragma once

#include <span>

#include "core/divisor.h"

namespace gpuops::compact {

struct Dimension {
  int64_t size, stride;  // The stride is in bytes.
};

// From 1 to Dimensions::kMost dimensions, the innermost first. The fewer they are, the quicker they are to
// follow.
using Layout = std::span<const Dimension>;

// A Layout in the form in which kernels follow it.
struct Dimensions {
  static constexpr int kMost = 8;

  int count;
  Divisor sizes[kMost];
  int64_t strides[kMost];

  // The strides will count units of `unit_bytes`. Positions must be below `limit`.
  static Dimensions of(Layout layout, int unit_bytes, uint64_t limit) {
    Dimensions result{int(layout.size())};
    for (int i = 0; i < result.count; ++i)
      result.sizes[i] = {uint64_t(layout[i].size), limit}, result.strides[i] = layout[i].stride / unit_bytes;
    return result;
  }

  // Returns the offset of the element that has this row-major position.
  GPUOPS_HD int64_t offset_of(uint64_t position) const {
    int64_t offset = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int dim = 0; dim < count - 1; ++dim) {
      const uint64_t outer = sizes[dim].quotient(position);
      offset += (position - outer * sizes[dim].value()) * strides[dim];
      position = outer;
    }
    return offset + position * strides[count - 1];
  }
};

}  // namespace gpuops::compact
