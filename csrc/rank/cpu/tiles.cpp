// Gathers tiles on the CPU, and sorts windows of a few elements. Neighbouring windows go through one sorting
// network side by side, in the lanes of vectors.
#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "host/halo_tile.h"
#include "host/threads.h"
#include "rank/methods.h"

namespace gpuops::rank {
namespace {

constexpr int kLaneBytes = 256;  // The windows that are sorted together take this much for each element.

// Batcher's merge exchange, which sorts any number of elements (Knuth, 5.2.2 M).
std::vector<std::pair<int, int>> comparators_for(int count) {
  std::vector<std::pair<int, int>> comparators;
  const int top = std::bit_ceil(unsigned(count)) / 2;
  for (int p = top; p > 0; p /= 2) {
    for (int q = 2 * top, wanted = 0, distance = p; q > p; q /= 2, wanted = p, distance = q - p) {
      for (int i = 0; i + distance < count; ++i) {
        if ((i & p) == wanted) comparators.emplace_back(i, i + distance);
      }
    }
  }
  return comparators;
}

template <class Key, int kLanes>
void compare_and_exchange(Key (&__restrict low)[kLanes], Key (&__restrict high)[kLanes]) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const Key a = low[lane], b = high[lane];
    low[lane] = min(a, b), high[lane] = max(a, b);
  }
}

// In `results`, each result lies where its window has its first element.
template <class Key>
void write_tile(const Filter& filter, const Tiling& tiling, const HaloTile& tile, const Key* results) {
  const ReversibleOrder<Key> key_order(filter.dtype);
  const int width = min(tiling.outputs.width, tiling.image.width - tile.origin.x);
  for (int index = 0; index < tiling.walks; index += tiling.outputs.width) {
    const Walk first = tiling.walk(tile, index);
    if (first.steps <= 0) continue;
    const Key* __restrict source = results + first.corner;
    Key* __restrict row = static_cast<Key*>(filter.output) + first.output;
    for (int x = 0; x < width; ++x) row[x] = key_order.bits_of(source[x]);
  }
}

}  // namespace

void fill_plan(Context&, const Window& window, const Tiling& tiling, const WindowPlan& plan) {
  *plan.totals = {};
  std::fill_n(plan.is_inside, tiling.span() + 1, 0);
  const WindowLayout layout = tiling.window_layout();
  for_each_run(window, layout, 0, 1, [&](WindowRun<int64_t> run) {
    plan.add(run, layout, [](int& total, int amount) { return std::exchange(total, total + amount); });
  });
}

void gather_keys(Context&, const Batch& batch) {
  const Tiling& tiling = batch.tiling;
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    parallel_each(batch.count, tiling.size / 8, [&](int64_t tile) {
      Key* keys = static_cast<Key*>(batch.keys) + tile * tiling.size;
      const ReversibleOrder<Key> key_order(batch.filter.dtype);
      load_halo_tile(tiling, tiling.tile(batch.first + tile), static_cast<const Key*>(batch.filter.input),
                     batch.filter.border, key_order, key_order(0), keys);
      std::fill(keys + tiling.padded.size(), keys + tiling.size, 0);
    });
  });
}

// Lanes run on through the halo from one row of a tile to the next, so narrow tiles fill them too.
void sort_windows(Context&, const Batch& batch) {
  const Tiling& tiling = batch.tiling;
  std::vector<int> offsets;
  for (int offset = 0; offset < tiling.span(); ++offset) {
    if (batch.plan.is_inside[offset]) offsets.push_back(offset);
  }
  const int area = offsets.size(), rank = batch.filter.wanted.among(area);
  const int corners = tiling.padded.size() - tiling.span() + 1;
  const auto comparators = comparators_for(area);
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    constexpr int kLanes = kLaneBytes / sizeof(Key);
    parallel_ranges(batch.count, corners * area / 8, [&](int64_t begin, int64_t end) {
      std::vector<Key> results(corners);
      alignas(kCacheLineBytes) Key windows[kLargestSortedWindow][kLanes] = {};
      for (int64_t tile = begin; tile < end; ++tile) {
        const Key* keys = static_cast<const Key*>(batch.keys) + tile * tiling.size;
        for (int corner = 0; corner < corners; corner += kLanes) {
          const int lanes = min(corners - corner, kLanes);
          for (int i = 0; i < area; ++i) std::copy_n(keys + corner + offsets[i], lanes, windows[i]);
          for (const auto [low, high] : comparators) compare_and_exchange(windows[low], windows[high]);
          std::copy_n(windows[rank], lanes, results.data() + corner);
        }
        write_tile(batch.filter, tiling, tiling.tile(batch.first + tile), results.data());
      }
    });
  });
}

}  // namespace gpuops::rank
