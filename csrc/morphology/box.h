// The maximum of a box is separable: it is the maximum along one axis, then along the next, and so on. This
// describes such passes, for both devices.
#pragma once

#include "morphology/api.h"

namespace gpuops::morphology {

// How far a box reaches from its centre along one axis. The default changes nothing.
struct Reach {
  int before = 0, after = 0;

  GPUOPS_HD int size() const { return before + 1 + after; }
};

// Returns the reach of the filter's box, cut to what can lie inside the image.
inline Reach reach_along(const Filter& filter, int64_t Extent::* axis) {
  const int64_t side = filter.window.extent.*axis, before = filter.before_centre(side);
  const int64_t farthest = filter.extent.*axis - 1;
  return {int(min(before, farthest)), int(min(side - 1 - before, farthest))};
}

inline bool is_box(const Window& window) {
  return !window.footprint || (window.is_footprint_on_host && most_area(window) == window.extent.size());
}

// A 2-D box over contiguous planes. To filter the depth of volumes, each of their slices counts as one row.
struct BoxPass {
  int64_t planes, height, width;
  Reach down, across;

  bool changes_anything() const { return down.size() > 1 || across.size() > 1; }
};

inline BoxPass pass_through_slices(const Filter& filter) {
  const auto [depth, height, width] = filter.extent;
  return {filter.volumes, depth, height * width, reach_along(filter, &Extent::depth), {}};
}

inline BoxPass pass_within_slices(const Filter& filter) {
  const auto [depth, height, width] = filter.extent;
  return {filter.volumes * depth, height, width, reach_along(filter, &Extent::height),
          reach_along(filter, &Extent::width)};
}

// Leads a number of passes from the filter's input to its output. They write to the output and to one array
// of scratch in turn.
class PassChain {
 public:
  PassChain(Context& context, const Filter& filter, int passes) : step_(filter), remaining_(passes) {
    targets_[0] = filter.output;
    if (passes > 1)
      targets_[1] = context.scratch<char>(filter.volumes * filter.extent.size() * width_of(filter.dtype));
    step_.output = const_cast<void*>(filter.input);
  }

  // Returns the filter with the input and the output of the next pass.
  const Filter& next() {
    step_.input = step_.output;
    step_.output = targets_[--remaining_ % 2];
    return step_;
  }

 private:
  Filter step_;
  int remaining_;
  void* targets_[2] = {};
};

}  // namespace gpuops::morphology
