// Fills a dense matrix on the CPU. `rule(row)` returns the function from a column to its element.
#pragma once

#include "core/context.h"
#include "host/threads.h"

namespace gpuops::image {

// Calls `body(row, begin, end)` in parallel, on pieces of rows. Each column costs about `work` steps.
template <class Body>
void for_each_piece(int64_t rows, int64_t columns, int64_t work, const Body& body) {
  parallel_ranges(rows * columns, work, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / columns; row * columns < end; ++row) {
      body(row, max(begin - row * columns, 0), min(end - row * columns, columns));
    }
  });
}

template <class T, class Rule>
void fill_rows(Context&, T* matrix, int64_t rows, int64_t columns, const Rule& rule) {
  for_each_piece(rows, columns, 1, [&](int64_t row, int64_t begin, int64_t end) {
    const auto element = rule(row);
    T* __restrict output = matrix + row * columns;
    for (int64_t column = begin; column < end; ++column) output[column] = element(column);
  });
}

// Calls `f` with the stride as a std::integral_constant where it is 1 or 3, so that loops over it vectorise.
template <class F>
void visit_stride(int stride, F&& f) {
  if (stride == 1) return f(std::integral_constant<int, 1>{});
  return stride == 3 ? f(std::integral_constant<int, 3>{}) : f(stride);
}

}  // namespace gpuops::image
