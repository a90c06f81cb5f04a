// The GPU's methods that sum weights, among which dispatch.cu chooses.
#pragma once

#include "histogram/cuda/methods.cuh"

namespace gpuops::histogram {

// Says which digit of the weights a pass adds. weights_by_digits.cu explains the digits.
struct WeightDigit {
  // The exponent bits of each bin's largest finite weight. If this is null, whole weights are added.
  uint64_t* largest = nullptr;
  int position = 0;  // 0 is the leading digit. -1 is the pass that finds `largest`.
  int bits = 0;

  __device__ int unit_exponent(int64_t bin) const {
    return max(int(largest[bin] >> 52), 1) - 1022 - bits * (position + 1);
  }

  // Returns what `weight` adds to `bin` in this pass.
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
    const int shift = -digit.unit_exponent(bin);  // 2^shift may overflow, so it is applied in halves.
    const double units = weight * power_of_two(shift / 2) * power_of_two(shift - shift / 2);
    return trunc(units - trunc(units * power_of_two(-bits)) * power_of_two(bits));
  }

  __device__ static double power_of_two(int exponent) { return __hiloint2double((exponent + 1023) << 20, 0); }
};

// weights_streamed.cu, for unmasked float32 weights of 32-bit or 64-bit ids, or of float32 in even bins. The
// table is a cache unless `has_all_bins` is set. Several `windows` need ids, and rows that blocks share.
void sum_streamed(Context&, const Samples&, const Binning&, const StreamPlan&, bool has_all_bins, int windows,
                  WeightDigit, double* sums);

// weights_tiled.cu. Interleaving needs a plan with a cache, whose one group has its threads across the rows.
void sum_in_tiles(Context&, const Samples&, const Binning&, const TilePlan&, WeightDigit, double* sums);
void sum_interleaved(Context&, const Samples&, const Binning&, TilePlan, WeightDigit, double* sums);

// weights_by_digits.cu. It calls `sum_digit` for each pass.
using SumDigit = void(Context&, const Samples&, const Binning&, WeightDigit, double* sums);
void sum_by_digits(Context&, const Samples&, const Binning&, SumDigit* sum_digit, double* sums);

}  // namespace gpuops::histogram
