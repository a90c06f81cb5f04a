// The tiles in which a rank filter works, and how its window lies in one.
//
// Every method but the median networks first copies tiles to scratch memory, with their halos and as ordered
// keys. A *walk* is the path of one window down a column of a tile, and is the work of one GPU thread.
#pragma once

#include "core/halo_tiling.h"
#include "core/key_order.h"
#include "rank/api.h"

namespace gpuops::rank {

// A sliding window looks at this many neighbouring codes at once. Tiles are padded to a multiple of it.
constexpr int kGroup = 8;

struct Walk {
  int corner;      // The number in the tile of the window's first element.
  int64_t output;  // The index of its first result.
  int steps;       // It is not positive outside the image.
};

class Tiling : public HaloTiling {
 public:
  int size, walks;  // The keys and the walks of one tile.
  int steps;        // The steps of one walk, which are about `most_steps`.

  Tiling(const Filter& filter, int most_outputs, int least_width, int most_steps)
      : HaloTiling(filter.volumes, filter.extent, filter.window.extent,
                   tile_extent(filter.extent, filter.window.extent, most_outputs, least_width)) {
    const Extent strips{outputs.depth, ceil_div(outputs.height, most_steps), outputs.width};
    size = round_up(padded.size(), kGroup);
    walks = strips.size();
    steps = ceil_div(outputs.height, strips.height);
    walks_ = Unravel(strips);
  }

  // The distance from a window's first element to just past its last.
  GPUOPS_HD int span() const {
    return (window.depth - 1) * plane_pitch() + (window.height - 1) * row_pitch() + window.width;
  }

  // Neighbouring walks go down neighbouring columns.
  GPUOPS_HD Walk walk(const HaloTile& tile, int index) const {
    const auto [plane, strip, column] = walks_(index);
    const int row = strip * steps;
    const int64_t z = tile.origin.z + plane, y = tile.origin.y + row, x = tile.origin.x + column;
    const int rows = min<int64_t>(min(steps, int(outputs.height) - row), image.height - y);
    return {plane * plane_pitch() + row * row_pitch() + column, index_of(tile, {z, y, x}),
            z < image.depth && x < image.width ? rows : 0};
  }

 private:
  Unravel walks_;
};

// A window as it lies in a tile. Offsets count from its first element.
struct WindowPlan {
  WindowTotals* totals;
  WindowRun<int>* runs;
  uint8_t*
      is_inside;  // It has a flag for each offset below the span, and then a 0 that stands for all others.

  // Adds a run whose offsets count from the centre. The totals and `is_inside` start cleared.
  // `fetch_add(total, amount)` returns the total from before it added.
  template <class FetchAdd>
  GPUOPS_HD void add(WindowRun<int64_t> from_centre, const WindowLayout& layout, FetchAdd fetch_add) const {
    const WindowRun<int> run{int(from_centre.top + layout.centre()),
                             int(from_centre.bottom + layout.centre())};
    runs[fetch_add(totals->runs, 1)] = run;
    fetch_add(totals->area, (run.bottom - run.top) / int(layout.row_pitch));
    for (int offset = run.top; offset < run.bottom; offset += layout.row_pitch) is_inside[offset] = 1;
  }
};

// The tiles that are in scratch memory at one time.
struct Batch {
  Filter filter;
  Tiling tiling;
  WindowPlan plan;
  int64_t first, count;
  void* keys;
};

}  // namespace gpuops::rank
