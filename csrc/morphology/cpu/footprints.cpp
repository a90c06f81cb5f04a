// A footprint of any shape on the CPU, as vertical runs.
//
// A tile starts as the maxima of windows of one row, and those double in height step by step. A run is two
// such windows that overlap, so it is taken at the step where they are at least half as tall as it is. A
// result thus costs two reads for each run, and not one for each element (Urbach and Wilkinson).
#include <algorithm>
#include <vector>

#include "host/halo_tile.h"
#include "host/threads.h"
#include "morphology/cpu/methods.h"
#include "morphology/keys.h"

namespace gpuops::morphology {
namespace {

constexpr int kTileBytes = 1 << 16, kTileRowBytes = 1 << 10;  // A tile stays in the second-level cache.

struct Run {
  int top, height;  // `top` is an offset in the tile, from the window's first element.
};

// Returns the runs from the shortest to the tallest.
std::vector<Run> runs_of(const Filter& filter, const HaloTiling& tiling) {
  const WindowLayout layout = tiling.window_layout();
  const auto [depth, height, width] = tiling.window;
  const int pitch = tiling.row_pitch(),
            last = (depth - 1) * tiling.plane_pitch() + (height - 1) * pitch + width - 1;
  std::vector<Run> runs;
  for_each_run(filter.window, layout, 0, 1, [&](WindowRun<int64_t> run) {
    const int top = run.top + layout.centre(), lowest = run.bottom + layout.centre() - pitch;
    runs.push_back({filter.is_mirrored ? last - lowest : top, (lowest - top) / pitch + 1});
  });
  std::ranges::sort(runs, {}, &Run::height);
  return runs;
}

template <class Key>
void filter_tile(const Filter& filter, const HaloTiling& tiling, const std::vector<Run>& runs,
                 const HaloTile& tile, Key* keys, Key* maxima) {
  const FootprintOrder<Key> order(filter);
  const Position origin = tile.origin;
  const Extent window = tiling.window;
  // The loader takes a window's centre to be at half its side.
  const auto shift = [&](int64_t side) { return side / 2 - filter.before_centre(side); };
  HaloTile shifted = tile;
  shifted.origin = {origin.z + shift(window.depth), origin.y + shift(window.height),
                    origin.x + shift(window.width)};
  load_halo_tile(tiling, shifted, static_cast<const Key*>(filter.input), {Padding::kConstant}, order, 0,
                 keys);

  const int depth = min(tiling.outputs.depth, tiling.image.depth - origin.z),
            height = min(tiling.outputs.height, tiling.image.height - origin.y),
            width = min(tiling.outputs.width, tiling.image.width - origin.x), pitch = tiling.row_pitch();
  const auto for_each_row = [&](auto visit) {
    for (int z = 0; z < depth; ++z) {
      for (int y = 0; y < height; ++y) visit(z, y, maxima + (z * height + y) * width);
    }
  };
  std::fill_n(maxima, depth * height * width, 0);
  int covered = 1;
  for (auto first = runs.begin(); first != runs.end();) {
    for (; 2 * covered < first->height; covered *= 2)
      lengthen_windows(keys, tiling.padded.size() - covered * pitch, covered * pitch);
    const auto end = std::ranges::upper_bound(runs, 2 * covered, {}, &Run::height);
    for_each_row([&](int z, int y, Key* __restrict row) {
      const Key* corner = keys + z * tiling.plane_pitch() + y * pitch;
      // Two runs share each pass over the row. An odd one out is paired with itself.
      for (auto run = first; run != end;) {
        const Run one = *run++, other = run != end ? *run++ : one;
        const Key *a = corner + one.top, *b = a + (one.height - covered) * pitch;
        const Key *c = corner + other.top, *d = c + (other.height - covered) * pitch;
#pragma GCC ivdep
        for (int x = 0; x < width; ++x) row[x] = max(row[x], max(max(a[x], b[x]), max(c[x], d[x])));
      }
    });
    first = end;
  }
  for_each_row([&](int z, int y, const Key* row) {
    Key* __restrict results =
        static_cast<Key*>(filter.output) + tiling.index_of(tile, {origin.z + z, origin.y + y, origin.x});
    for (int x = 0; x < width; ++x) results[x] = order.bits_of(row[x]);
  });
}

}  // namespace

void filter_by_footprint(const Filter& filter) {
  visit_width(width_of(filter.dtype), [&]<class Key>(Key) {
    const Extent window = filter.window.extent;
    const HaloTiling tiling(
        filter.volumes, filter.extent, window,
        tile_extent(filter.extent, window, kTileBytes / sizeof(Key), kTileRowBytes / sizeof(Key)));
    const std::vector<Run> runs = runs_of(filter, tiling);
    const int64_t work = tiling.outputs.size() * runs.size() * sizeof(Key) / 16;
    parallel_ranges(tiling.count, work, [&](int64_t begin, int64_t end) {
      std::vector<Key> keys(tiling.padded.size()), maxima(tiling.outputs.size());
      for (int64_t index = begin; index < end; ++index)
        filter_tile(filter, tiling, runs, tiling.tile(index), keys.data(), maxima.data());
    });
  });
}

}  // namespace gpuops::morphology
