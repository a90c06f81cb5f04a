// Non-maximum suppression, on pointers.
//
// Boxes are taken in falling order of score, and tied scores in the order of their indices. A box is kept
// unless a kept box of its group overlaps it by more than the threshold. overlap.h has that test.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/mailbox.h"

namespace gpuops::nms {

constexpr int64_t kMostBoxes = INT32_MAX;

// A contiguous array on the context's device.
struct Array {
  const void* data = nullptr;
  DType dtype{};
};

struct Detections {
  Array boxes;   // [count, 4]: left, top, right and bottom.
  Array scores;  // [count]
  Array groups;  // [count] integers of any value. Without data, all boxes are in one group.
  int64_t count;
  double threshold;  // Of the intersection over the union. It is not NaN.
};

// Receives the indices of the kept boxes in falling order of score, as far as they fit, and then -1.
struct Kept {
  int64_t* indices;
  int64_t size;
  CountTarget count;  // The true number.
};

inline Entry<void(Context&, const Detections&, const Kept&)> suppress{"nms", "suppress"};

}  // namespace gpuops::nms
