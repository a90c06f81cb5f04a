// What op.cpp asks of a backend, and the arithmetic that both share.
//
// A window of n elements, c of them in each bin, has the entropy (n log n - sum of c log c) / n. Kernels
// slide the window and update that sum as counts change. They keep it in fixed point, so it cannot drift, and
// a window of one value gives exactly 0.
#pragma once

#include "core/bin_rule.h"
#include "core/context.h"

namespace gpuops::entropy {

constexpr int kMaxWindow = 65535;  // Counts fit 16 bits.
constexpr int kMaxLevels = 1 << 20;

struct Extent {
  int64_t depth, height, width;

  GPUOPS_HD int64_t size() const { return depth * height * width; }
};

// Contiguous volumes. An image is a volume of depth 1.
struct Images {
  const void* data;
  DType dtype;
  const uint8_t* mask;  // Optional, laid out as `data`.
  int64_t count;
  Extent extent;

  GPUOPS_HD int64_t size() const { return count * extent.size(); }
  GPUOPS_HD bool is_kept(int64_t index) const { return !mask || mask[index]; }
};

struct Levels {
  int count;
  Bounds bounds;
  bool is_by_value;  // Each integer from `bounds.low` on is a level.
};

struct ValueBins {
  using Value = int;
  int lowest;

  GPUOPS_HD int operator()(int value) const { return value - lowest; }
};

template <class Bins>
GPUOPS_HD Bins bins_of(const Levels& levels, int64_t image) {
  if constexpr (std::is_same_v<Bins, ValueBins>) {
    return {int(levels.bounds.low)};
  } else {
    return Bins(levels.bounds.of_row(image), levels.count);
  }
}

// Calls `f` with the element type and the class that bins it, as `[&]<class T, class Bins>(T, Bins*) {...}`.
template <class F>
void visit_levels(DType dtype, const Levels& levels, F&& f) {
  visit_dtype(dtype, [&]<class T>(T element) {
    if constexpr (!kIsFloat<T> && sizeof(T) <= 2) {
      if (levels.is_by_value) return f(element, static_cast<ValueBins*>(nullptr));
    }
    f(element, static_cast<EvenBins<EdgeOf<T>>*>(nullptr));
  });
}

struct Window {
  Extent extent;
  const uint8_t* footprint;  // Null for a box.
  bool is_footprint_on_host;
};

// The levels of all images in one array, with gaps that belong to no bin. A window never needs a bounds
// check, because the gap after a row, a plane or a volume is also the gap before the next.
struct Padding {
  Extent gap;
  int64_t row_pitch, plane_pitch, volume_pitch, margin;

  // No window reaches farther than across the image.
  Padding(Extent image, Extent window)
      : gap{min(window.depth / 2, image.depth - 1), min(window.height / 2, image.height - 1),
            min(window.width / 2, image.width - 1)},
        row_pitch(image.width + gap.width),
        plane_pitch((image.height + gap.height) * row_pitch),
        volume_pitch((image.depth + gap.depth) * plane_pitch),
        margin(gap.depth * plane_pitch + gap.height * row_pitch + gap.width) {}

  // One more row follows the images, because a window slides on after its last use.
  GPUOPS_HD int64_t size(int64_t images) const { return margin + images * volume_pitch + row_pitch; }

  // Where a plane starts. Planes are numbered through all images.
  GPUOPS_HD int64_t start_of(int64_t plane, int64_t depth) const {
    return margin + plane * plane_pitch + (gap.depth ? plane / depth * gap.depth * plane_pitch : 0);
  }
};

// Elements of a window that lie one under another. When it moves down a row, the one at `top` leaves and the
// one at `bottom` enters. Both are offsets from the window's centre in the padded array.
struct alignas(16) Run {
  int64_t top, bottom;
};

GPUOPS_HD int64_t most_runs(const Window& window) {
  return window.extent.depth * window.extent.width *
         (window.footprint ? ceil_div(window.extent.height, 2) : 1);
}

// Calls `visit(run)` for the runs in one of the window's `depth * width` columns.
template <class Visit>
GPUOPS_HD void for_each_run(const Window& window, const Padding& padding, int column, Visit visit) {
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
    if (y > top) visit(Run{offset(top), offset(y)});
  }
}

// With these, 255 log 255 fits 31 bits, and rounding costs under 1e-6.
constexpr int kFractionBits = 20;

GPUOPS_HD int64_t n_log_n(int n, int fraction_bits = kFractionBits) {
  return n > 1 ? llrint(n * log2(double(n)) * (1 << fraction_bits)) : 0;
}

// Elements in no bin are counted in bin 0, like any other. This takes them out again.
template <class Sum>
GPUOPS_HD float entropy_of(Sum sum, int area, int missing, const int64_t* n_log_n_table) {
  const int present = area - missing;
  const Sum difference = Sum(n_log_n_table[present]) + Sum(n_log_n_table[missing]) - sum;
  return float(difference) / (float(max(present, 1)) * (1 << kFractionBits));
}

// There is at least one element.
const SharedExtremes* find_extremes(Context&, const Images&);
void compute(Context&, const Images&, const Levels&, const Window&, float* entropy);

}  // namespace gpuops::entropy
