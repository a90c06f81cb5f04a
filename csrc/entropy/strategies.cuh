// The GPU's ways to slide a window, from the most special to the most general, and the steps that they share.
#pragma once

#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "entropy/entropy.h"

namespace gpuops::entropy {

// These return false for windows and levels that do not suit them.
bool slide_in_registers(Context&, const Images&, const Levels&, const Window&, float* entropy);
bool slide_by_threads(Context&, const Images&, const Levels&, const Window&, float* entropy);
void slide_by_warps(Context&, const Images&, const Levels&, const Window&, float* entropy);

// How a level is written in the quantised copy: as the byte offset of its counter in a table. Slot 0 is for
// elements in no bin, and level i has slot i + 1.
struct Coding {
  int counter_bytes;

  static Coding for_window(const Window& window) { return {window.extent.size() <= UINT8_MAX ? 1 : 2}; }

  GPUOPS_HD uint32_t of_level(int level) const { return (level + 1) * counter_bytes; }
  int words_for(int levels) const { return ceil_div((levels + 1) * counter_bytes, 4); }
};

// Returns the padded codes. If `greatest` is given, it must be cleared, and gets the greatest of them.
template <class Code>
const Code* quantise(Context&, const Images&, const Levels&, const Padding&, Coding,
                     uint64_t* greatest = nullptr);

// A window as the kernels use it. It is made on the device, where the footprint may be.
struct Plan {
  struct Header {
    int runs, area;
  };

  Header* header;
  Run* runs;  // In bytes.
  int64_t* n_log_n;
  int32_t* steps;  // From n log n to the next.
};

Plan make_plan(Context&, const Window&, const Padding&, int code_bytes);

// Columns are cut into strips. Shorter ones fill the GPU, but each begins by filling its window.
struct Strips {
  int64_t count, height;

  // For `columns` that `at_once` workers take in waves, each strip costing `setup` further rows.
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
