// The loops of image/fill.h on the CPU.
#pragma once

#include "host/threads.h"
#include "image/fill.h"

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

template <class T, class Result, class Rule>
void map_samples(Context&, const Images& images, Result* results, const Rule& rule) {
  constexpr int kBlock = 1024;  // A dense copy of this many samples lets the rule's arithmetic vectorise.
  for_each_piece(images.planes(), images.pixels(), 4, [&](int64_t plane, int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kBlock) {
      const int count = min(end - first, kBlock);
      const int64_t start = images.plane_start(plane) + first * images.pixel_stride();
      T samples[kBlock];
      Result block[kBlock];
      visit_stride(images.pixel_stride(), [&, from = images.as<T>() + start](auto stride) {
        for (int64_t i = 0; i < count; ++i) samples[i] = from[i * stride];
      });
      rule(plane, [&](const auto result_of) {
        for (int i = 0; i < count; ++i) block[i] = result_of(samples[i], first + i);
      });
      visit_stride(images.pixel_stride(), [&, to = results + start](auto stride) {
        for (int64_t i = 0; i < count; ++i) to[i * stride] = block[i];
      });
    }
  });
}

}  // namespace gpuops::image
