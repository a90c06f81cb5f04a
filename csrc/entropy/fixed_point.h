// The arithmetic of entropy that the CPU and the GPU share.
//
// A window of n elements, c of them in each bin, has the entropy (n log n - sum of c log c) / n. Kernels
// slide the window and update that sum as counts change. They keep it in fixed point, so it cannot drift, and
// a window of one value gives exactly 0.
#pragma once

#include <cmath>

#include "core/common.h"

namespace gpuops::entropy {

// With this many, 255 log 255 fits 31 bits, and rounding costs under 1e-6.
constexpr int kFractionBits = 20;

GPUOPS_HD int64_t n_log_n(int n, int fraction_bits = kFractionBits) {
  return n > 1 ? llrint(n * log2(double(n)) * (1 << fraction_bits)) : 0;
}

// Two tables with an entry for each count n, from 0 to the window's area.
struct Logarithms {
  int64_t* terms;  // Each is n log n.
  int32_t* steps;  // Each is what the sum gains when a count rises from n to n + 1.

  // The sum counts the `missing` elements of code 0 like those of any level. This takes them out again.
  template <class Sum>
  GPUOPS_HD float entropy_of(Sum sum, int area, int missing) const {
    const int present = area - missing;
    const Sum difference = Sum(terms[present]) + Sum(terms[missing]) - sum;
    return float(difference) / (float(max(present, 1)) * (1 << kFractionBits));
  }
};

}  // namespace gpuops::entropy
