// The two ways in which a GPU reads samples. `stream_*` return false for inputs that do not suit them;
// `tile_*` take anything.
#pragma once

#include "device/atomic.cuh"
#include "histogram/histogram.h"

namespace gpuops::histogram {

bool stream_extremes(Context&, const Samples&, SharedExtremes* cleared);
bool stream_bytes(Context&, const Samples&, const Binning&, int64_t* counts);
bool stream_integers(Context&, const Samples&, const Binning&, int64_t* counts);
bool stream_floats(Context&, const Samples&, const Binning&, int64_t* counts);
bool stream_between_edges(Context&, const Samples&, const Binning&, int64_t* counts);

// One pass of a reproducible sum. Each weight is cut into digits, counted from the leading bit of its bin's
// largest weight. Digits are small integers, so their sums are exact and the same in any order.
struct WeightDigit {
  uint64_t* largest = nullptr;  // The bits of each bin's largest finite magnitude. Null for a plain sum.
  int position = 0;             // -1 is the pass that finds `largest`.
  int bits = 0;

  __device__ int unit_exponent(int64_t bin) const {
    return max(int(largest[bin] >> 52), 1) - 1022 - bits * (position + 1);
  }

  // What `weight` adds to `bin` in this pass.
  __device__ __noinline__ double take(double weight, int64_t bin) const {
    if (!is_finite(weight)) return position == 0 ? weight : 0;
    if (position < 0) {
      atomic_max(largest + bin, bit_cast<uint64_t>(fabs(weight)));
      return 0;
    }
    const double units = scalbn(weight, -unit_exponent(bin));
    return trunc(units - scalbn(trunc(scalbn(units, -bits)), bits));
  }
};

void tile_extremes(Context&, const Samples&, SharedExtremes* cleared);
void tile_counts(Context&, const Samples&, const Binning&, int64_t* counts);
void tile_weights(Context&, const Samples&, const Binning&, WeightDigit, double* sums);

// Adds to a table in global memory, merging neighbouring additions to one bin: atomics on one address queue.
template <class Sum>
class MergingAdder {
 public:
  __device__ explicit MergingAdder(Sum* table) : table_(table) {}

  __device__ void add(int bin, Sum amount) {
    if (bin != bin_) flush();
    bin_ = bin;
    pending_ += amount;
  }

  __device__ void flush() {
    if (bin_ != kNoBin && pending_ != 0) atomic_add(table_ + bin_, pending_);
    pending_ = 0;
  }

  // For a whole warp that adds to one table.
  __device__ void flush_together() {
    if (__all_sync(kAllLanes, bin_ == shuffle(bin_, 0))) {
      pending_ = warp_sum(pending_);
      if (lane_index() != 0) pending_ = 0;
    }
    flush();
  }

 private:
  Sum* table_;
  int bin_ = kNoBin;
  Sum pending_ = 0;
};

}  // namespace gpuops::histogram
