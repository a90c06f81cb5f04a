// Rank filters on pointers. Each result is a copy of an element of its window, and NaN is greatest.
#pragma once

#include "core/border.h"
#include "core/dtype.h"
#include "core/entry.h"
#include "core/window.h"

namespace gpuops::rank {

// Kernels work the rank out for themselves, since only they know the area of a footprint in GPU memory.
struct WantedRank {
  bool is_median;
  int rank;  // A negative rank counts from the greatest element.

  GPUOPS_HD int among(int area) const {
    return is_median ? area / 2 : clamp(rank < 0 ? rank + area : rank, 0, area - 1);
  }
};

// The input and the output are contiguous volumes with at least one element, and do not overlap. The output
// is aligned to 16 bytes. The window spans at most kMaxWindow elements, and `most_area` of it is positive.
struct Filter {
  const void* input;
  void* output;
  DType dtype;
  int64_t volumes;
  Extent extent;
  Window window;
  WantedRank wanted;
  BorderRule border;
};

constexpr int kLargestNetwork = 9;        // A side of 11 would not fit a GPU thread's registers.
constexpr int kLargestSortedWindow = 32;  // Past this area, sliding a window costs less than sorting it.

inline bool is_small_square_median(DType dtype, const Window& window, WantedRank wanted) {
  const auto [depth, height, width] = window.extent;
  const int area = width * width;
  return depth == 1 && height == width && width % 2 && width > 1 && width <= kLargestNetwork &&
         (!window.footprint || (window.is_footprint_on_host && most_area(window) == area)) &&
         width_of(dtype) <= 4 && wanted.among(area) == area / 2;
}

// Returns whether the time of a filter grows with its window's width, because the window slides down the
// rows. A caller may then gain by transposing a wide window and its volumes.
inline bool slides_down_rows(DType dtype, const Window& window, WantedRank wanted) {
  return !is_small_square_median(dtype, window, wanted) && most_area(window) > kLargestSortedWindow;
}

// Writes the element of the wanted rank in the window around each element. Scratch is bounded.
inline Entry<void(Context&, const Filter&)> apply_filter{"rank", "apply_filter"};

// The backward pass adds gradients up in a bin for each element of a volume.
constexpr int64_t kMostSources = 1 << 30;

// Reads the input and the output of a filter that has run. For each result it writes the index, within its
// volume, of the element that it is a copy of, or -1 for a constant border. The dtype is a float, and a
// volume has at most kMostSources elements.
inline Entry<void(Context&, const Filter&, int32_t* sources)> find_sources{"rank", "find_sources"};

}  // namespace gpuops::rank
