// A window that slides over images or volumes, keeping a count of each level under it.
//
// Any window, box or footprint, is a set of vertical runs. When it moves down a row, each run loses one
// element and gains one, so a step costs the window's width and not its area (Huang's sliding histogram). The
// counts are all that the sliding code knows. What is made of them is a Statistic, with
//   int step(int count)               what a running sum gains when one level's count rises from `count`
//   result(sum, count_of)             the output, from that sum and from `count_of(code)`
// Elements are given as codes, and code 0 is for what lies outside the image or is left out.
// host/sliding_window.h slides on the CPU; device/slide_by_threads.cuh and slide_by_warps.cuh on a GPU.
#pragma once

#include "core/common.h"

namespace gpuops {

constexpr int kMaxWindow = 65535;  // Counts fit 16 bits.

struct Extent {
  int64_t depth, height, width;

  GPUOPS_HD int64_t size() const { return depth * height * width; }
};

struct Window {
  Extent extent;
  const uint8_t* footprint;  // Null for a box.
  bool is_footprint_on_host;
};

// The levels of all images in one array, with gaps that belong to no bin. A window never needs a bounds
// check, because the gap after a row, a plane or a volume is also the gap before the next.
struct PaddedLayout {
  Extent gap;
  int64_t row_pitch, plane_pitch, volume_pitch, margin;

  // No window reaches farther than across the image.
  PaddedLayout(Extent image, Extent window)
      : gap{min(window.depth / 2, image.depth - 1), min(window.height / 2, image.height - 1),
            min(window.width / 2, image.width - 1)},
        row_pitch(image.width + gap.width),
        plane_pitch((image.height + gap.height) * row_pitch),
        volume_pitch((image.depth + gap.depth) * plane_pitch),
        margin(gap.depth * plane_pitch + gap.height * row_pitch + gap.width) {}

  // One more row follows the images, because a window slides on after its last use.
  GPUOPS_HD int64_t size(int64_t volumes) const { return margin + volumes * volume_pitch + row_pitch; }

  // Where a plane starts. Planes are numbered through all images.
  GPUOPS_HD int64_t start_of(int64_t plane, int64_t depth) const {
    return margin + plane * plane_pitch + (gap.depth ? plane / depth * gap.depth * plane_pitch : 0);
  }
};

// Elements of a window that lie one under another. When it moves down a row, the one at `top` leaves and the
// one at `bottom` enters. Both are offsets from the window's centre in the padded array.
struct alignas(16) WindowRun {
  int64_t top, bottom;
};

GPUOPS_HD int64_t most_runs(const Window& window) {
  return window.extent.depth * window.extent.width *
         (window.footprint ? ceil_div(window.extent.height, 2) : 1);
}

// Calls `visit(run)` for the runs in one of the window's `depth * width` columns.
template <class Visit>
GPUOPS_HD void for_each_run(const Window& window, const PaddedLayout& padding, int column, Visit visit) {
  const int height = window.extent.height, width = window.extent.width, z = column / width,
            x = column % width;
  const int dz = z - window.extent.depth / 2, dx = x - width / 2;
  if (max(dz, -dz) > padding.gap.depth || max(dx, -dx) > padding.gap.width) return;
  const int end = min(height, height / 2 + padding.gap.height + 1);
  const auto is_inside = [&](int y) {
    return y < end && (!window.footprint || window.footprint[(z * height + y) * width + x]);
  };
  const auto offset = [&](int y) {
    return dz * padding.plane_pitch + (y - height / 2) * padding.row_pitch + dx;
  };
  for (int y = height / 2 - padding.gap.height; y < end; ++y) {
    const int top = y;
    while (is_inside(y)) ++y;
    if (y > top) visit(WindowRun{offset(top), offset(y)});
  }
}

}  // namespace gpuops
