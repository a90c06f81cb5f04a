// A window that slides over images or volumes.
//
// Any window, whether a box or a footprint, is a set of vertical runs. When the window moves down a row, each
// run loses its top element and gains the one below its end. So a statistic that can be updated, such as a
// histogram, costs the window's width for each step, and not its area (Huang's sliding histogram).
//
//     . - .       -  leaves
//     - o -       o  stays
//     + o +       +  enters
//     . + .
#pragma once

#include <algorithm>

#include "core/common.h"

namespace gpuops {

// The most elements that a window may span, so that its counts fit 16 bits.
constexpr int kMaxWindow = 65535;

// An image is a volume of depth 1.
struct Extent {
  int64_t depth, height, width;

  GPUOPS_HD int64_t size() const { return depth * height * width; }
};

// The centre of a window is at half its extent, rounded down.
struct Window {
  Extent extent;
  const uint8_t* footprint;  // It is contiguous, and nonzero inside the window. A box has none.
  bool is_footprint_on_host;
};

// Returns the number of elements in a window. For a footprint in GPU memory it is only an upper bound.
inline int most_area(const Window& window) {
  const int size = window.extent.size();
  return size - (window.is_footprint_on_host ? std::count(window.footprint, window.footprint + size, 0) : 0);
}

// Where the elements under a window lie in memory.
struct WindowLayout {
  Extent reach;  // Elements that lie farther than this from the centre are left out.
  int64_t row_pitch, plane_pitch;

  // The offset of the centre from the corner of all that the window reaches.
  GPUOPS_HD int64_t centre() const {
    return reach.depth * plane_pitch + reach.height * row_pitch + reach.width;
  }
};

// Elements of a window that lie one under another. When the window moves down a row, the element at offset
// `top` leaves, and the one at offset `bottom` enters.
template <class Offset>
struct alignas(2 * sizeof(Offset)) WindowRun {
  Offset top, bottom;
};

// How many runs and elements a window has. For a footprint in GPU memory, only the GPU knows.
struct WindowTotals {
  int runs, area;
};

GPUOPS_HD int64_t most_runs(const Window& window) {
  return window.extent.depth * window.extent.width *
         (window.footprint ? ceil_div(window.extent.height, 2) : 1);
}

// Calls `visit(run)` for the runs of a window, with offsets from its centre. Several threads may share the
// window's columns, if each passes its own number and the number of threads.
template <class Visit>
GPUOPS_HD void for_each_run(const Window& window, const WindowLayout& layout, int thread, int threads,
                            Visit visit) {
  const int depth = window.extent.depth, height = window.extent.height, width = window.extent.width;
  const int end = min(height, height / 2 + layout.reach.height + 1);
  for (int column = thread; column < depth * width; column += threads) {
    const int z = column / width, x = column % width, dz = z - depth / 2, dx = x - width / 2;
    if (max(dz, -dz) > layout.reach.depth || max(dx, -dx) > layout.reach.width) continue;
    const auto is_inside = [&](int y) {
      return y < end && (!window.footprint || window.footprint[(z * height + y) * width + x]);
    };
    const auto offset = [&](int y) {
      return dz * layout.plane_pitch + (y - height / 2) * layout.row_pitch + dx;
    };
    for (int y = height / 2 - layout.reach.height; y < end; ++y) {
      const int top = y;
      while (is_inside(y)) ++y;
      if (y > top) visit(WindowRun<int64_t>{offset(top), offset(y)});
    }
  }
}

}  // namespace gpuops
