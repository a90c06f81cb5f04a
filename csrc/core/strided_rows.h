// Tensors of any strides, seen as rows without a copy.
//
// An operator works along some dimensions and keeps the others. The kept ones number the rows. The others,
// once neighbours in memory are merged, are nearly always one or two: a row is runs of evenly spaced
// elements.
#pragma once

#include "core/dtype.h"

namespace gpuops {

constexpr int kMaxRowDims = 4;

// A row's position in the kept dimensions, innermost first.
using RowIndex = Vec<int64_t, kMaxRowDims>;

// One tensor, seen as rows of runs of elements. Strides count elements, and are 0 where it is broadcast.
struct Operand {
  const void* data = nullptr;
  DType dtype{};
  int64_t row_strides[kMaxRowDims]{};
  int64_t run_stride = 0, stride = 0;

  GPUOPS_HD int64_t offset_of(const RowIndex& row) const {
    int64_t offset = 0;
    for (int dim = 0; dim < kMaxRowDims; ++dim) offset += row[dim] * row_strides[dim];
    return offset;
  }
};

struct StridedRows {
  int64_t rows = 1, runs = 1, run_length = 1;
  int64_t row_sizes[kMaxRowDims]{1, 1, 1, 1};
  Operand values;
  Operand mask;  // Optional.

  GPUOPS_HD int64_t per_row() const { return runs * run_length; }

  // Whether neighbouring rows are closer in memory than a row's own elements, as channels-last channels are.
  bool are_rows_interleaved() const { return rows > 1 && values.row_strides[0] < values.stride; }

  GPUOPS_HD RowIndex locate(int64_t row) const {
    RowIndex index;
    for (int dim = 0; dim < kMaxRowDims; ++dim) {
      const int64_t outer = row < row_sizes[dim] ? 0 : row / row_sizes[dim];
      index[dim] = row - outer * row_sizes[dim];
      row = outer;
    }
    return index;
  }
};

}  // namespace gpuops
