// Finds the element of the input that each result of a rank filter is a copy of, which is where its gradient
// goes. Among equal elements it is the one that a stable sort of the window would put at the wanted rank.
#pragma once

#include "core/key_order.h"
#include "rank/api.h"

namespace gpuops::rank {

// Only a search with kHasZeros looks out for a constant border.
template <class Key, bool kHasZeros>
class SourceSearch {
 public:
  // The filter has run, and its footprint is in the memory of the device that searches.
  explicit SourceSearch(const Filter& filter) : filter_(filter), key_order_(filter.dtype) {}

  // Returns the index, within its volume, of the source of the result at (z, y, x), or kZero.
  GPUOPS_HD int operator()(int64_t volume, int z, int y, int x) const {
    const int64_t start = volume * filter_.extent.size();
    const Key* input = static_cast<const Key*>(filter_.input) + start;
    const int own = position_of(z, y, x);
    const Key result = key_order_(static_cast<const Key*>(filter_.output)[start + own]);
    const auto key_at = [&](int position) {
      return key_order_(kHasZeros && position == kZero ? 0 : input[position]);
    };

    int area = 0, below = 0, equal = 0, source = own;
    for_each_in_window(z, y, x, [&](int position) {
      const Key key = key_at(position);
      area += 1, below += key < result, equal += key == result;
      source = key == result ? position : source;
    });
    if (equal <= 1) return source;

    int to_pass = filter_.wanted.among(area) - below;
    for_each_in_window(z, y, x, [&](int position) {
      if (key_at(position) == result && to_pass-- == 0) source = position;
    });
    return source;
  }

 private:
  static constexpr int kZero = -1;  // It stands for any position in a constant border.

  GPUOPS_HD int position_of(int z, int y, int x) const {
    return (z * int(filter_.extent.height) + y) * int(filter_.extent.width) + x;
  }

  GPUOPS_HD bool is_inside(int z, int y, int x) const {
    const Extent image = filter_.extent;
    return min(min(z, y), x) >= 0 && z < image.depth && y < image.height && x < image.width;
  }

  template <class Visit>
  GPUOPS_HD void for_each_in_window(int z, int y, int x, Visit visit) const {
    const Extent image = filter_.extent;
    const int depth = filter_.window.extent.depth, height = filter_.window.extent.height,
              width = filter_.window.extent.width, left = x - width / 2;
    const bool needs_border = left < 0 || left + width > image.width;
    const uint8_t* footprint = filter_.window.footprint;
    for (int dz = 0; dz < depth; ++dz) {
      const int plane = filter_.border(z + dz - depth / 2, image.depth);
      for (int dy = 0; dy < height; ++dy) {
        const int row = position_of(plane, filter_.border(y + dy - height / 2, image.height), 0);
        for (int dx = 0; dx < width; ++dx) {
          if (footprint && !footprint[(dz * height + dy) * width + dx]) continue;
          if (kHasZeros && !is_inside(z + dz - depth / 2, y + dy - height / 2, left + dx)) {
            visit(kZero);
          } else {
            visit(row + (needs_border ? filter_.border(left + dx, image.width) : left + dx));
          }
        }
      }
    }
  }

  Filter filter_;
  ReversibleOrder<Key> key_order_;
};

// Calls `f(search)`. Only floats have gradients, so no key is a single byte.
template <class F>
void visit_source_search(const Filter& filter, F&& f) {
  visit_width(width_of(filter.dtype), [&]<class Key>(Key) {
    if constexpr (sizeof(Key) > 1)
      visit_flag(filter.border.is_constant(),
                 [&](auto has_zeros) { f(SourceSearch<Key, has_zeros>(filter)); });
  });
}

}  // namespace gpuops::rank
