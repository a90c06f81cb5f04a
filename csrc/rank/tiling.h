// Tiles of keys with their borders attached, so that no window needs a bounds check.
#pragma once

#include "core/divisor.h"
#include "rank/rank.h"

namespace gpuops::rank {

// A sliding window looks at this many neighbouring codes at once. Tiles are padded to a multiple of it.
constexpr int kGroup = 8;

struct Position {
  int64_t z, y, x;
};

// With its borders. Larger tiles would leave the caches, and Numbering's reciprocals would not be exact.
constexpr int kMostTileSize = 1 << 20;

// Numbers the positions within a tile.
class Numbering {
 public:
  struct Place {
    int z, y, x;
  };

  Numbering() = default;
  explicit Numbering(Extent extent)
      : width_(extent.width),
        height_(extent.height),
        per_width_(ceil_div(kOne, width_)),
        per_height_(ceil_div(kOne, height_)) {}

  GPUOPS_HD Place operator[](uint32_t index) const {
    const uint32_t row = index * per_width_ / kOne, z = row * per_height_ / kOne;
    return {int(z), int(row - z * height_), int(index - row * width_)};
  }

 private:
  static constexpr uint64_t kOne = uint64_t(1) << 42;

  uint32_t width_, height_;
  uint64_t per_width_, per_height_;
};

struct Tile {
  int64_t volume_start;
  Position origin;  // Of its first output.
};

// One window's way down a tile.
struct Walk {
  int corner;  // The window's first element, in the tile.
  int64_t output;
  int steps;  // Not positive beside the image.
};

class Tiling {
 public:
  Extent image, window, outputs, padded;
  int64_t count;
  int size, steps, walks;  // Of one tile.

  // From one row of `least_width`, tiles double along the axis that most thins their borders, until they have
  // about `most_outputs`. Walks have about `most_steps`.
  Tiling(const Filter& filter, int most_outputs, int least_width, int most_steps)
      : image(filter.extent),
        window(filter.window.extent),
        outputs{1, 1, min(min(image.width, least_width), kMostTileSize / window.size())} {
    constexpr int64_t Extent::* kAxes[] = {&Extent::width, &Extent::height, &Extent::depth};
    while (2 * outputs.size() <= most_outputs && 2 * with_borders(outputs).size() <= kMostTileSize) {
      int64_t Extent::* best = nullptr;
      for (const auto axis : kAxes) {
        if (outputs.*axis >= image.*axis) continue;
        if (!best || (window.*axis - 1) * outputs.*best > (window.*best - 1) * outputs.*axis) best = axis;
      }
      if (!best) break;
      outputs.*best = min(2 * outputs.*best, image.*best);
    }
    Extent tiles;
    for (const auto axis : kAxes) {
      tiles.*axis = ceil_div(image.*axis, outputs.*axis);
      outputs.*axis = ceil_div(image.*axis, tiles.*axis);
    }
    padded = with_borders(outputs);
    count = filter.volumes * tiles.size();
    size = round_up(padded.size(), kGroup);
    const Extent strips{outputs.depth, ceil_div(outputs.height, most_steps), outputs.width};
    steps = ceil_div(outputs.height, strips.height);
    walks = strips.size();
    elements_ = Numbering(padded), walks_ = Numbering(strips);
    across_ = Divisor(tiles.width, count), down_ = Divisor(tiles.height, count),
    deep_ = Divisor(tiles.depth, count);
  }

  GPUOPS_HD int row_pitch() const { return padded.width; }
  GPUOPS_HD int plane_pitch() const { return padded.height * padded.width; }

  // From a window's first element to just past its last.
  GPUOPS_HD int span() const {
    return (window.depth - 1) * plane_pitch() + (window.height - 1) * row_pitch() + window.width;
  }

  GPUOPS_HD Tile tile(int64_t index) const {
    const int64_t band = across_.quotient(index), layer = down_.quotient(band),
                  volume = deep_.quotient(layer);
    const int64_t x = index - band * across_.value(), y = band - layer * down_.value(),
                  z = layer - volume * deep_.value();
    return {volume * image.size(), {z * outputs.depth, y * outputs.height, x * outputs.width}};
  }

  // Where an element of a tile lies in the volume, or beside it.
  GPUOPS_HD Position position(const Tile& tile, int element) const {
    const auto [z, y, x] = elements_[element];
    return {tile.origin.z + z - window.depth / 2, tile.origin.y + y - window.height / 2,
            tile.origin.x + x - window.width / 2};
  }

  GPUOPS_HD bool is_inside(Position at) const {
    return (uint64_t(at.z) < uint64_t(image.depth)) & (uint64_t(at.y) < uint64_t(image.height)) &
           (uint64_t(at.x) < uint64_t(image.width));
  }

  GPUOPS_HD Position brought_inside(Position at, BorderRule border) const {
    return {border(at.z, image.depth), border(at.y, image.height), border(at.x, image.width)};
  }

  GPUOPS_HD int64_t index_of(const Tile& tile, Position inside) const {
    return tile.volume_start + (inside.z * image.height + inside.y) * image.width + inside.x;
  }

  // Neighbouring walks go down neighbouring columns.
  GPUOPS_HD Walk walk(const Tile& tile, int index) const {
    const auto [plane, strip, column] = walks_[index];
    const int row = strip * steps;
    const int64_t z = tile.origin.z + plane, y = tile.origin.y + row, x = tile.origin.x + column;
    const int rows = min<int64_t>(min(steps, int(outputs.height) - row), image.height - y);
    return {plane * plane_pitch() + row * row_pitch() + column, index_of(tile, {z, y, x}),
            z < image.depth && x < image.width ? rows : 0};
  }

 private:
  Extent with_borders(Extent inner) const {
    return {inner.depth + window.depth - 1, inner.height + window.height - 1, inner.width + window.width - 1};
  }

  Numbering elements_, walks_;
  Divisor across_, down_, deep_;
};

// A window as it lies in a tile. Offsets count from its first element.
struct Plan {
  struct Totals {
    int runs, area;
  };

  struct alignas(8) Run {
    int top, bottom;
  };

  Totals* totals;
  Run* runs;
  uint8_t* is_inside;  // For each offset up to the span, and a zero for all the others.

  Plan(Context& context, const Window& window, const Tiling& tiling)
      : totals(context.scratch<Totals>(1)),
        runs(context.scratch<Run>(most_runs(window))),
        is_inside(context.scratch<uint8_t>(tiling.span() + 1)) {}
};

// Fills a Plan whose totals and `is_inside` are cleared. `fetch_add(total, amount)` returns the total before.
class Planner {
 public:
  Planner(const Window& window, const Tiling& tiling)
      : window_(window), layout_(tiling.padded, window.extent) {
    layout_.row_pitch = tiling.row_pitch(), layout_.plane_pitch = tiling.plane_pitch();
    centre_ =
        layout_.gap.depth * layout_.plane_pitch + layout_.gap.height * layout_.row_pitch + layout_.gap.width;
  }

  GPUOPS_HD int columns() const { return window_.extent.depth * window_.extent.width; }

  template <class FetchAdd>
  GPUOPS_HD void add_column(const Plan& plan, int column, FetchAdd fetch_add) const {
    for_each_run(window_, layout_, column, [&](WindowRun run) { add(plan, run, fetch_add); });
  }

  // Only on a GPU can an empty footprint come this far. It stands for its centre.
  template <class FetchAdd>
  GPUOPS_HD void finish(const Plan& plan, FetchAdd fetch_add) const {
    if (plan.totals->area == 0) add(plan, {0, layout_.row_pitch}, fetch_add);
  }

 private:
  template <class FetchAdd>
  GPUOPS_HD void add(const Plan& plan, WindowRun from_centre, FetchAdd fetch_add) const {
    const Plan::Run run{int(from_centre.top + centre_), int(from_centre.bottom + centre_)};
    plan.runs[fetch_add(plan.totals->runs, 1)] = run;
    fetch_add(plan.totals->area, (run.bottom - run.top) / int(layout_.row_pitch));
    for (int offset = run.top; offset < run.bottom; offset += layout_.row_pitch) plan.is_inside[offset] = 1;
  }

  Window window_;
  PaddedLayout layout_;
  int centre_;
};

// The tiles that are in scratch memory at one time.
struct Batch {
  Filter filter;
  Tiling tiling;
  Plan plan;
  int64_t first, count;
  void* keys;
};

constexpr int kLargestSortedWindow = 32;

Plan make_plan(Context&, const Window&, const Tiling&);
void gather_keys(Context&, const Batch&);

// The methods. The first is for walks of one step, and the second for keys of one byte.
void sort_windows(Context&, const Batch&);
void slide_histograms(Context&, const Batch&);
// `order` has the elements of each tile, by rank. `ranks` is as much scratch, for its inverse.
void slide_over_ranks(Context&, const Batch&, const void* sorted_keys, const int32_t* order, int32_t* ranks);

}  // namespace gpuops::rank
