// Where the rows of a flat array lie.
//
// Kernels that work along rows ask this for a row's start and size, and do not multiply for themselves. For
// rows of differing lengths, the way back from an element to its row is a search: see core/search.h.
#pragma once

#include "core/common.h"

namespace gpuops {

// Rows of one length, back to back.
struct EvenRows {
  int64_t count, length;

  GPUOPS_HD int64_t elements() const { return count * length; }
  GPUOPS_HD int64_t start(int64_t row) const { return row * length; }

  // The start of the row that holds an element. One row, the usual case, needs no division.
  GPUOPS_HD int64_t start_around(int64_t element) const {
    return count == 1 ? 0 : element - element % length;
  }
};

}  // namespace gpuops
