// How elements become codes, and where the codes lie.
//
// Before a window slides, each element is replaced by a code that names the counter of its level. Code 0 is
// for whatever is left out: masked elements, those in no bin, and all that lies outside the image.
#pragma once

#include "core/bin_rule.h"
#include "entropy/api.h"

namespace gpuops::entropy {

// How far a window reaches from its centre, as far as it can stay inside the image.
inline Extent reach_within(Extent image, Extent window) {
  return {min(window.depth / 2, image.depth - 1), min(window.height / 2, image.height - 1),
          min(window.width / 2, image.width - 1)};
}

// The codes of all volumes in one array, with gaps of code 0 as wide as the window's reach. A window never
// needs a bounds check, because the gap after a row, a plane or a volume is also the gap before the next.
struct PaddedLayout : WindowLayout {
  int64_t volume_pitch, margin;

  PaddedLayout(Extent image, Extent window) {
    reach = reach_within(image, window);
    row_pitch = image.width + reach.width;
    plane_pitch = (image.height + reach.height) * row_pitch;
    volume_pitch = (image.depth + reach.depth) * plane_pitch;
    margin = centre();
  }

  // One more row follows the volumes, because a window slides on after its last use.
  GPUOPS_HD int64_t size(int64_t volumes) const { return margin + volumes * volume_pitch + row_pitch; }

  // Returns where a plane starts. Planes are numbered through all volumes.
  GPUOPS_HD int64_t start_of(int64_t plane, int64_t depth) const {
    return margin + plane * plane_pitch + (reach.depth ? plane / depth * reach.depth * plane_pitch : 0);
  }
};

struct ValueBins {
  using Value = int;
  int lowest;

  GPUOPS_HD int operator()(int value) const { return value - lowest; }
};

template <class Bins>
GPUOPS_HD Bins bins_of(const Levels& levels, int64_t image) {
  if constexpr (std::is_same_v<Bins, ValueBins>) {
    return {int(levels.bounds.low)};
  } else {
    return Bins(levels.bounds.of_row(image), levels.count);
  }
}

// Calls `f` with the element type and the class that bins it, as `[&]<class T, class Bins>(T, Bins*) {...}`.
template <class F>
void visit_levels(DType dtype, const Levels& levels, F&& f) {
  visit_dtype(dtype, [&]<class T>(T element) {
    if constexpr (!kIsFloat<T> && sizeof(T) <= 2) {
      if (levels.is_by_value) return f(element, static_cast<ValueBins*>(nullptr));
    }
    f(element, static_cast<EvenBins<EdgeOf<T>>*>(nullptr));
  });
}

}  // namespace gpuops::entropy
