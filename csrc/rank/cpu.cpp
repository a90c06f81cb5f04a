// Rank filters over batches of tiles, on the CPU.
#include <bit>
#include <utility>
#include <vector>

#include "host/threads.h"
#include "rank/cpu_tile.h"
#include "rank/sliding.h"

namespace gpuops::rank {
namespace {

constexpr int kLaneBytes = 256;  // Of each element of the windows that are sorted side by side.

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

// The Tally for bytes.
struct Histogram {
  uint16_t* counters;

  template <int kChange>
  void change(int code) const {
    counters[code] += kChange;
  }

  GroupCounts counts(int pivot, int) const {
    GroupCounts counts;
    for (int i = 0; i < kGroup; ++i) counts[i] = counters[pivot + i];
    return counts;
  }
};

// Calls `body(start, walk)`, where `start` is the tile's first element in the batch.
template <class Body>
void for_each_walk(const Batch& batch, const Body& body) {
  const Tiling& tiling = batch.tiling;
  parallel_each(batch.count * tiling.walks, tiling.steps * batch.plan.totals->runs, [&](int64_t index) {
    const int64_t tile = index / tiling.walks;
    const Walk walk = tiling.walk(tiling.tile(batch.first + tile), index % tiling.walks);
    if (walk.steps > 0) body(tile * tiling.size, walk);
  });
}

}  // namespace

Plan make_plan(Context& context, const Window& window, const Tiling& tiling) {
  const Plan plan(context, window, tiling);
  *plan.totals = {};
  std::fill_n(plan.is_inside, tiling.span() + 1, 0);
  const Planner planner(window, tiling);
  for (int column = 0; column < planner.columns(); ++column)
    planner.add_column(plan, column,
                       [](int& total, int amount) { return std::exchange(total, total + amount); });
  return plan;
}

void gather_keys(Context&, const Batch& batch) {
  const Tiling& tiling = batch.tiling;
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    parallel_each(batch.count, tiling.size / 8, [&](int64_t tile) {
      read_tile(batch.filter, tiling, tiling.tile(batch.first + tile),
                static_cast<Key*>(batch.keys) + tile * tiling.size);
    });
  });
}

// Lanes run on through the borders between a tile's rows, so narrow tiles fill them too.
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
      alignas(64) Key windows[kLargestSortedWindow][kLanes] = {};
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

void slide_histograms(Context&, const Batch& batch) {
  const Keys<uint8_t> keys(batch.filter.dtype);
  for_each_walk(batch, [&](int64_t start, const Walk& walk) {
    uint16_t counters[kByteLevels] = {};
    uint8_t* output = static_cast<uint8_t*>(batch.filter.output) + walk.output;
    SlidingRank(batch, batch.plan.runs, static_cast<const uint8_t*>(batch.keys) + start, kByteLevels,
                Histogram{counters})
        .follow(walk,
                [&](int step, int code) { output[step * batch.tiling.image.width] = keys.bits_of(code); });
  });
}

void slide_over_ranks(Context&, const Batch& batch, const void* sorted_keys, const int32_t* order,
                      int32_t* ranks) {
  const Tiling& tiling = batch.tiling;
  parallel_each(batch.count, tiling.size, [&](int64_t tile) {
    const int64_t start = tile * tiling.size;
    for (int rank = 0; rank < tiling.size; ++rank) ranks[start + order[start + rank]] = rank;
  });
  const SortedTiles sorted(batch.filter, sorted_keys);
  for_each_walk(batch, [&](int64_t start, const Walk& walk) {
    const RanksInTile<int32_t> tally{order + start, batch.plan.is_inside, uint32_t(tiling.span())};
    SlidingRank(batch, batch.plan.runs, ranks + start, tiling.size, tally)
        .follow(walk, [&](int step, int rank) {
          sorted.write(start + rank, walk.output + step * tiling.image.width);
        });
  });
}

}  // namespace gpuops::rank
