// Runs a method over batches of tiles, so that its scratch memory is bounded. Both dispatch files use this.
#pragma once

#include "rank/methods.h"
#include "sort/api.h"

namespace gpuops::rank {

// A large tile wastes little on its halo.
constexpr int kLargeTile = 1 << 16;

inline Tiling tiling_for_whole_sorts(const Filter& filter) { return Tiling(filter, kLargeTile / 4, 256, 1); }

// Walks get shorter until there are `walks_wanted`. But a walk begins by counting its whole window, which
// costs as much as half its height in steps.
inline Tiling tiling_for_histograms(const Filter& filter, int64_t walks_wanted) {
  const int64_t steps = filter.volumes * filter.extent.size() / walks_wanted;
  return Tiling(filter, kLargeTile, 32, clamp(steps, max(filter.window.extent.height / 2, 8), 256));
}

// Smaller tiles would sort more of their halos. In larger ones, a search would pass over more ranks that lie
// outside its window.
inline Tiling tiling_for_ranks(const Filter& filter) {
  const Extent window = filter.window.extent;
  return Tiling(filter, clamp(6 * window.size(), 256, kLargeTile / 4), 1, clamp(window.height / 2, 8, 32));
}

class Batches {
 public:
  // The batches are about equal, and each has at most `most_keys`, or one tile.
  Batches(Context& context, const Filter& filter, const Tiling& tiling, int64_t most_keys)
      : context_(context),
        tiles_(ceil_div(tiling.count, ceil_div(tiling.count, max(most_keys / tiling.size, 1)))),
        batch_{filter, tiling} {
    Window& window = batch_.filter.window;
    if (window.is_footprint_on_host && most_area(window) == window.extent.size())
      window = {window.extent, nullptr, false};  // A box need not be sent to a GPU.
    batch_.keys = context.scratch<char>(capacity() * width_of(filter.dtype));
    batch_.plan = {context.scratch<WindowTotals>(1), context.scratch<WindowRun<int>>(most_runs(window)),
                   context.scratch<uint8_t>(tiling.span() + 1)};
    fill_plan(context, window, tiling, batch_.plan);
  }

  const Window& window() const { return batch_.filter.window; }

  // Returns the number of keys in the largest batch.
  int64_t capacity() const { return tiles_ * batch_.tiling.size; }

  // Calls `method(context, batch)` for each batch, once its keys are gathered.
  template <class Method>
  void for_each(Method method) {
    for (batch_.first = 0; batch_.first < batch_.tiling.count; batch_.first += tiles_) {
      batch_.count = min(batch_.tiling.count - batch_.first, tiles_);
      gather_keys(context_, batch_);
      method(context_, batch_);
    }
  }

  // Sorts the tiles of each batch, and passes them to `slide_over_ranks`.
  void sort_and_slide(bool needs_ranks_in_scratch) {
    const int width = width_of(batch_.filter.dtype);
    const DType key_type = width == 1   ? DType::kUInt8
                           : width == 2 ? DType::kUInt16
                           : width == 4 ? DType::kUInt32
                                        : DType::kUInt64;
    const SortedBatch sorted{context_.scratch<char>(capacity() * width),
                             context_.scratch<int32_t>(capacity())};
    int32_t* ranks = needs_ranks_in_scratch ? context_.scratch<int32_t>(capacity()) : nullptr;
    for_each([&](Context& context, const Batch& batch) {
      const EvenRows tiles{batch.count, batch.tiling.size};
      sort::sort_rows(context, {batch.keys, sorted.keys, key_type, tiles, false, 0, 8 * width},
                      {nullptr, sorted.order, sizeof(int32_t)});
      slide_over_ranks(context, batch, sorted, ranks);
    });
  }

 private:
  Context& context_;
  int64_t tiles_;
  Batch batch_;
};

}  // namespace gpuops::rank
