// The rows of a tensor with any strides, as units of up to 16 bytes.
#pragma once

#include "core/divisor.h"

namespace gpuops::compact {

// Some dimensions, innermost first, with neighbours in memory merged. There is at least one.
struct Dimensions {
  static constexpr int kMost = 8;

  int count;
  Divisor sizes[kMost];
  int64_t strides[kMost];

  // Of the element that has this row-major position.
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

struct RowSource {
  const void* data;
  int unit_bytes;
  Divisor units_per_row, units_per_run;  // A run is contiguous.
  Dimensions rows, within_row;

  // Where a unit of the output comes from, given the positions of its rows. Negative for padding.
  GPUOPS_HD int64_t offset_of(uint64_t unit, const int64_t* positions) const {
    const uint64_t row = units_per_row.quotient(unit);
    if (positions[row] < 0) return -1;
    return rows.offset_of(positions[row]) + within_row.offset_of(unit - row * units_per_row.value());
  }

  GPUOPS_HD int64_t units_left_in_run(uint64_t unit) const {
    return units_per_run.value() - units_per_run.remainder(unit);
  }
};

}  // namespace gpuops::compact
