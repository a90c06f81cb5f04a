// Local entropy on pointers.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/range.h"
#include "core/window.h"

namespace gpuops::entropy {

constexpr int kMaxLevels = 1 << 20;

// Contiguous volumes, with at least one element.
struct Volumes {
  const void* data;
  DType dtype;
  const uint8_t* mask;  // It is null, or laid out as `data`. Windows leave out the elements where it is 0.
  int64_t count;
  Extent extent;

  GPUOPS_HD int64_t size() const { return count * extent.size(); }
};

// The bins of the windows' histograms. Windows leave out the elements that lie in no bin.
struct Levels {
  int count;      // It is from 1 to kMaxLevels.
  Bounds bounds;  // A bound that is NaN is found in each volume. Dtypes of one byte must give both.
  // If true, each value of a dtype of up to 16 bits is a level, and `count` and `bounds` span that dtype.
  bool is_by_value;
};

// Writes the entropy of the window around each element, in bits, in the layout of the volumes. A window is
// cropped at the borders, and spans at most kMaxWindow elements. It slides down the rows, so a wide one costs
// more than a tall one.
inline Entry<void(Context&, const Volumes&, Levels, const Window&, float* entropy)> compute_entropy{
    "entropy", "compute_entropy"};

}  // namespace gpuops::entropy
