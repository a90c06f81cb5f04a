// Erosion and dilation on pointers. Each result is the least or the greatest element of its window, and NaN
// is greatest. The part of a window that lies outside the image is left out.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/window.h"

namespace gpuops::morphology {

// This bounds the depth, the height and the width of an image, so that sums of a few of those fit an int.
constexpr int kMaxSide = 1 << 29;

// The input and the output are contiguous volumes with at least one element, and do not overlap. A box may
// have any size, and a footprint spans at most kMaxWindow elements.
struct Filter {
  const void* input;
  void* output;
  DType dtype;
  int64_t volumes;
  Extent extent;
  Window window;
  bool is_dilation;
  bool is_mirrored;  // The window is mirrored about its centre.

  // Returns how many elements of a window's side lie before its centre. As in scikit-image, and unlike in the
  // other filters, the centre of an even side is the first of its middle two elements.
  GPUOPS_HD int64_t before_centre(int64_t side) const { return (side - !is_mirrored) / 2; }
};

// A footprint may cover nothing of the image. The result is then the dtype's least value for a dilation, and
// its greatest for an erosion. Scratch is at most about twice as large as the input.
inline Entry<void(Context&, const Filter&)> apply_filter{"morphology", "apply_filter"};

// The backward pass adds gradients up in a bin for each element of a volume.
constexpr int64_t kMostSources = 1 << 30;

// Writes int32 to the output: the index, within its volume, of the first element of each window that equals
// the filter's result, or kMostSources if there is none. Elements have 2 or 4 bytes, and a volume has at most
// kMostSources of them.
inline Entry<void(Context&, const Filter&)> find_sources{"morphology", "find_sources"};

// The filter's input is the gradient of the results, in a float dtype. For each element, this writes the sum
// of the gradients of the results whose source it is. It searches the window's whole box, so it suits small
// ones.
inline Entry<void(Context&, const Filter&, const int32_t* sources)> sum_to_sources{"morphology",
                                                                                   "sum_to_sources"};

}  // namespace gpuops::morphology
