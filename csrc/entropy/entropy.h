// What op.cpp asks of a backend, and the arithmetic that both share.
//
// A window of n elements, c of them in each bin, has the entropy (n log n - sum of c log c) / n. Kernels
// slide the window and update that sum as counts change. They keep it in fixed point, so it cannot drift, and
// a window of one value gives exactly 0.
#pragma once

#include "core/bin_rule.h"
#include "core/context.h"
#include "core/window.h"

namespace gpuops::entropy {

constexpr int kMaxLevels = 1 << 20;

// Contiguous volumes. An image is a volume of depth 1.
struct Volumes {
  const void* data;
  DType dtype;
  const uint8_t* mask;  // Optional, laid out as `data`.
  int64_t count;
  Extent extent;

  GPUOPS_HD int64_t size() const { return count * extent.size(); }
  GPUOPS_HD bool is_kept(int64_t index) const { return !mask || mask[index]; }
};

struct Levels {
  int count;
  Bounds bounds;
  bool is_by_value;  // Each integer from `bounds.low` on is a level.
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

// With these, 255 log 255 fits 31 bits, and rounding costs under 1e-6.
constexpr int kFractionBits = 20;

GPUOPS_HD int64_t n_log_n(int n, int fraction_bits = kFractionBits) {
  return n > 1 ? llrint(n * log2(double(n)) * (1 << fraction_bits)) : 0;
}

// Elements in no bin are counted in bin 0, like any other. This takes them out again.
template <class Sum>
GPUOPS_HD float entropy_of(Sum sum, int area, int missing, const int64_t* n_log_n_table) {
  const int present = area - missing;
  const Sum difference = Sum(n_log_n_table[present]) + Sum(n_log_n_table[missing]) - sum;
  return float(difference) / (float(max(present, 1)) * (1 << kFractionBits));
}

// There is at least one element.
const SharedExtremes* find_extremes(Context&, const Volumes&);
void compute(Context&, const Volumes&, const Levels&, const Window&, float* entropy);

}  // namespace gpuops::entropy
