// Slides windows on the CPU. rank/sliding.h has the algorithm.
#include "rank/sliding.h"

#include "host/threads.h"

namespace gpuops::rank {
namespace {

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

void slide_histograms(Context&, const Batch& batch) {
  const ReversibleOrder<uint8_t> key_order(batch.filter.dtype);
  for_each_walk(batch, [&](int64_t start, const Walk& walk) {
    uint16_t counters[kByteLevels] = {};
    uint8_t* output = static_cast<uint8_t*>(batch.filter.output) + walk.output;
    SlidingRank(batch, batch.plan.runs, static_cast<const uint8_t*>(batch.keys) + start, kByteLevels,
                Histogram{counters})
        .follow(walk, [&](int step, int code) {
          output[step * batch.tiling.image.width] = key_order.bits_of(code);
        });
  });
}

void slide_over_ranks(Context&, const Batch& batch, const SortedBatch& sorted, int32_t* ranks) {
  const Tiling& tiling = batch.tiling;
  parallel_each(batch.count, tiling.size, [&](int64_t tile) {
    const int64_t start = tile * tiling.size;
    for (int rank = 0; rank < tiling.size; ++rank) ranks[start + sorted.order[start + rank]] = rank;
  });
  const ResultWriter results(batch.filter, sorted.keys);
  for_each_walk(batch, [&](int64_t start, const Walk& walk) {
    const RanksInTile<int32_t> tally{sorted.order + start, batch.plan.is_inside, uint32_t(tiling.span())};
    SlidingRank(batch, batch.plan.runs, ranks + start, tiling.size, tally)
        .follow(walk, [&](int step, int rank) {
          results.write(start + rank, walk.output + step * tiling.image.width);
        });
  });
}

}  // namespace gpuops::rank
