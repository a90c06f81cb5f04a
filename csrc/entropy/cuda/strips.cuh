// Divides the columns of an image into strips. One worker slides a window down each.
#pragma once

#include "core/common.h"

namespace gpuops::entropy {

struct Strips {
  int64_t count, height;

  // Short strips fill the GPU, but each begins by filling its window, which costs as much as `setup` rows.
  // This takes the height at which `at_once` workers finish all `columns` soonest.
  Strips(int64_t columns, int64_t image_height, int64_t at_once, int64_t setup)
      : count(1), height(image_height) {
    const auto cost = [&](int64_t strips) {
      return ceil_div(columns * strips, at_once) * (ceil_div(image_height, strips) + setup);
    };
    for (int waves = 1; waves <= 8; ++waves) {
      const int64_t strips = clamp(waves * at_once / columns, 1, image_height);
      if (cost(strips) < cost(count)) count = strips;
    }
    height = min(ceil_div(image_height, count), 1 << 30);
    count = ceil_div(image_height, height);
  }
};

// One worker's strip. Neighbouring workers have neighbouring columns.
struct Strip {
  int64_t plane, top, column;
  int height;

  __device__ Strip(int64_t worker, int64_t columns, const Strips& strips, int64_t image_height) {
    const int64_t line = worker / columns;
    column = worker - line * columns;
    plane = line / strips.count;
    top = (line - plane * strips.count) * strips.height;
    height = min(strips.height, image_height - top);
  }
};

}  // namespace gpuops::entropy
