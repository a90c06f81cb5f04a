// What the kernels that slide a window share: its runs, the coding of levels, and the division into strips.
//
// core/window.h has the idea. On a GPU a Statistic may have tables with an entry for each count, and comes in
// two parts. The kernel's argument has the type Result, and `tabulate(count)`, which fills those entries.
// What it gives each window is described with the kernel that asks for it.
#pragma once

#include "core/window.h"
#include "device/atomic.cuh"
#include "device/upload.cuh"

namespace gpuops {

// How a level is written as a code: as the byte offset of its counter in a table. Slot 0 is for
// elements in no bin, and level i has slot i + 1.
struct LevelCoding {
  int counter_bytes;

  static LevelCoding for_window(const Window& window) { return {window.extent.size() <= UINT8_MAX ? 1 : 2}; }

  GPUOPS_HD uint32_t of_level(int level) const { return (level + 1) * counter_bytes; }
  int words_for(int levels) const { return ceil_div((levels + 1) * counter_bytes, 4); }
};

// A window as the kernels use it. It is made on the device, where the footprint may be.
struct WindowPlan {
  struct Header {
    int runs, area;
  };

  Header* header;
  WindowRun* runs;  // In bytes.
};

namespace detail {

// All blocks fill the tables, and the first lists the runs. Their order does not matter to a sum of integers.
template <class Statistic>
__global__ void plan_window_kernel(Window window, PaddedLayout padding, int code_bytes, Statistic statistic,
                                   WindowPlan plan) {
  if (const int count = grid_thread_index(); count <= window.extent.size()) statistic.tabulate(count);
  if (blockIdx.x > 0) return;
  __shared__ WindowPlan::Header header;
  if (threadIdx.x == 0) header = {};
  __syncthreads();
  for (int column = threadIdx.x; column < window.extent.depth * window.extent.width; column += blockDim.x) {
    for_each_run(window, padding, column, [&](WindowRun run) {
      plan.runs[atomicAdd(&header.runs, 1)] = {run.top * code_bytes, run.bottom * code_bytes};
      atomicAdd(&header.area, int((run.bottom - run.top) / padding.row_pitch));
    });
  }
  __syncthreads();
  if (threadIdx.x == 0) *plan.header = header;
}

}  // namespace detail

template <class Statistic>
WindowPlan plan_window(Context& context, Window window, const PaddedLayout& padding, int code_bytes,
                       const Statistic& statistic) {
  constexpr int kThreads = 256;
  const int size = window.extent.size();
  if (window.is_footprint_on_host) window.footprint = upload(context, window.footprint, size);
  const WindowPlan plan{context.scratch<WindowPlan::Header>(1),
                        context.scratch<WindowRun>(most_runs(window))};
  launch<detail::plan_window_kernel<Statistic>>(context, {ceil_div(size + 1, kThreads), kThreads}, window,
                                                padding, code_bytes, statistic, plan);
  return plan;
}

// Columns are cut into strips. Shorter ones fill the GPU, but each begins by filling its window.
struct Strips {
  int64_t count, height;

  GPUOPS_HD Strips(int64_t height, int64_t image_height)
      : count(ceil_div(image_height, height)), height(height) {}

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

}  // namespace gpuops
