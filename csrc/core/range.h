// The range of a histogram: given by the caller, or found in the data.
#pragma once

#include <cmath>
#include <limits>

#include "core/key_order.h"

namespace gpuops {

template <class Float>
GPUOPS_HD bool is_finite(Float x) {
  return std::abs(x) <= std::numeric_limits<Float>::max();
}

struct Range {
  double low, high;
};

// The least and greatest finite values that one thread has seen.
template <class Float>
struct Extremes {
  Float least = std::numeric_limits<Float>::infinity();
  Float greatest = -std::numeric_limits<Float>::infinity();

  GPUOPS_HD void add(Float x) {
    least = is_finite(x) & (x < least) ? x : least;
    greatest = is_finite(x) & (x > greatest) ? x : greatest;
  }

  GPUOPS_HD void merge(Extremes other) {
    least = min(least, other.least);
    greatest = max(greatest, other.greatest);
  }
};

// Threads share extremes as ordered keys, which an atomic maximum merges. Only -infinity has the key 0, so
// cleared memory has seen nothing.
struct SharedExtremes {
  uint64_t negated_least, greatest;

  template <class Float>
  GPUOPS_HD static SharedExtremes of(Extremes<Float> seen) {
    if (seen.least > seen.greatest) return {0, 0};
    // Adding 0 makes +0 of -0, so that the result does not depend on which zero a thread saw first.
    return {encode(-(double(seen.least) + 0)), encode(double(seen.greatest) + 0)};
  }

  GPUOPS_HD Range range() const {
    return greatest == 0 ? Range{0, 1} : Range{-decode(negated_least), decode(greatest)};
  }

 private:
  GPUOPS_HD static ReversibleOrder<uint64_t> order() { return ReversibleOrder<uint64_t>(DType::kFloat64); }
  GPUOPS_HD static uint64_t encode(double x) { return order()(bit_cast<uint64_t>(x)); }
  GPUOPS_HD static double decode(uint64_t key) { return bit_cast<double>(order().bits_of(key)); }
};

// The bounds as the caller gave them. One that is NaN comes from `found`, which has an entry for each row.
struct Bounds {
  double low, high;
  const SharedExtremes* found = nullptr;

  GPUOPS_HD bool needs_data() const { return low != low || high != high; }

  GPUOPS_HD Range of_row(int64_t row) const {
    Range range{low, high};
    if (needs_data()) {
      const Range data = found[row].range();
      if (low != low) range.low = data.low;
      if (high != high) range.high = data.high;
      // If all the data lies beyond the one given bound, the other gives way, and nothing is counted.
      if (range.low > range.high) return low == low ? Range{low, low + 1} : Range{high - 1, high};
    }
    return range.low == range.high ? Range{range.low - 0.5, range.high + 0.5} : range;
  }
};

}  // namespace gpuops
