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
  // The exponent bits of each bin's largest finite weight. Null for a plain sum.
  uint64_t* largest = nullptr;
  int position = 0;  // -1 is the pass that finds `largest`.
  int bits = 0;

  __device__ int unit_exponent(int64_t bin) const {
    return max(int(largest[bin] >> 52), 1) - 1022 - bits * (position + 1);
  }

  // What `weight` adds to `bin` in this pass.
  __device__ double of(double weight, int64_t bin) const {
    return largest ? take(*this, weight, bin) : weight;
  }

 private:
  __device__ __noinline__ static double take(WeightDigit digit, double weight, int64_t bin) {
    const auto [largest, position, bits] = digit;
    if (!is_finite(weight)) return position == 0 ? weight : 0;
    if (position < 0) {
      // Nearly every weight loses even to a stale copy in L1, and all threads asking L2 for a few bins would
      // queue.
      const uint64_t power = bit_cast<uint64_t>(fabs(weight)) >> 52 << 52;
      if (power > __ldca(largest + bin)) atomic_max(largest + bin, power);
      return 0;
    }
    const int shift = -digit.unit_exponent(bin);  // In two steps, since 2^shift may be too large.
    const double units = weight * power_of_two(shift / 2) * power_of_two(shift - shift / 2);
    return trunc(units - trunc(units * power_of_two(-bits)) * power_of_two(bits));
  }

  __device__ static double power_of_two(int exponent) { return __hiloint2double((exponent + 1023) << 20, 0); }
};

bool stream_weights(Context&, const Samples&, const Binning&, WeightDigit, double* sums);

void tile_extremes(Context&, const Samples&, SharedExtremes* cleared);
void tile_counts(Context&, const Samples&, const Binning&, int64_t* counts);
void tile_weights(Context&, const Samples&, const Binning&, WeightDigit, double* sums);

}  // namespace gpuops::histogram
