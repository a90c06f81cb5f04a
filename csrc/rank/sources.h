// Finds the element of the input that each result of a rank filter is a copy of, which is where its gradient
// goes. Among equal elements it is the one that a stable sort of the window would put at the wanted rank.
#pragma once

#include "core/key_order.h"
#include "rank/api.h"

namespace gpuops::rank {

template <class Key>
class SourceSearch {
 public:
  // The filter has run, and its footprint is in the memory of the device that searches.
  explicit SourceSearch(const Filter& filter) : filter_(filter), key_order_(filter.dtype) {}

  // Returns the index, within its volume, of the source of the result at (z, y, x), or kConstant.
  GPUOPS_HD int operator()(int64_t volume, int z, int y, int x) const {
    const int64_t start = volume * filter_.extent.size();
    const Key* input = static_cast<const Key*>(filter_.input) + start;
    const int own = position_of(z, y, x);
    const Key result = key_order_(static_cast<const Key*>(filter_.output)[start + own]);

    int area = 0, below = 0, equal = 0, source = own;
    for_each_in_window(input, z, y, x, [&](int position, Key key) {
      area += 1, below += key < result, equal += key == result;
      source = key == result ? position : source;
    });
    if (equal <= 1) return source;

    int to_pass = filter_.wanted.among(area) - below;
    for_each_in_window(input, z, y, x, [&](int position, Key key) {
      if (key == result && to_pass-- == 0) source = position;
    });
    return source;
  }

 private:
  static constexpr int kConstant = -1;  // It stands for any position in a constant border.

  GPUOPS_HD int position_of(int z, int y, int x) const {
    return (z * int(filter_.extent.height) + y) * int(filter_.extent.width) + x;
  }

  // Calls `visit(position, key)`.
  template <class Visit>
  GPUOPS_HD void for_each_in_window(const Key* input, int z, int y, int x, Visit visit) const {
    const Extent image = filter_.extent;
    const int depth = filter_.window.extent.depth, height = filter_.window.extent.height,
              width = filter_.window.extent.width, left = x - width / 2;
    const BorderRule border = filter_.border;
    const uint8_t* footprint = filter_.window.footprint;
    for (int dz = 0; dz < depth; ++dz) {
      const int plane = z + dz - depth / 2, plane_inside = border(plane, image.depth);
      for (int dy = 0; dy < height; ++dy) {
        const int row = y + dy - height / 2, start = position_of(plane_inside, border(row, image.height), 0);
        const auto is_inside = [&](int dx) {
          return !footprint || footprint[(dz * height + dy) * width + dx];
        };
        const bool is_constant =
            border.is_constant_at(plane, image.depth) || border.is_constant_at(row, image.height);
        if (!is_constant && left >= 0 && left + width <= image.width) {
          for (int dx = 0; dx < width; ++dx) {
            if (is_inside(dx)) visit(start + left + dx, key_order_(input[start + left + dx]));
          }
          continue;
        }
        for (int dx = 0; dx < width; ++dx) {
          const int position = start + border(left + dx, image.width);
          const bool is_zero = is_constant || border.is_constant_at(left + dx, image.width);
          if (is_inside(dx)) visit(is_zero ? kConstant : position, key_order_(is_zero ? 0 : input[position]));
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
    if constexpr (sizeof(Key) > 1) f(SourceSearch<Key>(filter));
  });
}

}  // namespace gpuops::rank
