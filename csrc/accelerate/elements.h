// Recognises the calls of gather and scatter_add that have an id for each element, along the last dimension.
// Relative attention makes such calls.
#pragma once

#include "accelerate/rows.h"
#include "reduce/api.h"

namespace gpuops::accelerate {

// Whether the index has a line of ids for each of the table's lines, which run along its last dimension.
inline bool names_elements_of(const Tensor& table, int64_t dim, const Tensor& index) {
  return dim == table.dim() - 1 && have_same_sizes_but_for(dim, table, index);
}

inline LineWork work_on_lines(const Tensor& table, const Tensor& index) {
  return {.is_cuda = table.is_cuda(),
          .width = int(table.element_size()),
          .lines = table.numel() / table.size(-1),
          .entries = index.size(-1),
          .length = table.size(-1)};
}

// Drops the leading dimensions along which the index is only expanded.
inline Tensor distinct_lines_of(const Tensor& index) {
  int64_t dim = 0;
  while (dim < index.dim() - 1 && (index.size(dim) == 1 || index.stride(dim) == 0)) ++dim;
  return rows_of(index, dim);
}

inline bool is_oversized(LineWork work) {
  return std::max({work.lines, work.entries, work.length}) > reduce::kMostLines;
}

}  // namespace gpuops::accelerate
