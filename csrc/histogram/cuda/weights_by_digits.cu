// Sums of weights that have the same bits on every run, though atomics add them in any order.
//
// A first pass finds the largest weight of each bin. Each weight is then cut into digits, counted from the
// leading bit of that largest one. A digit is a small integer, so a float64 sum of digits is exact, and the
// same in any order. One pass sums each digit, and the sums are combined in a fixed order.
#include <bit>

#include "histogram/cuda/weights.cuh"

namespace gpuops::histogram {
namespace {

// This is a step of Horner's rule, from the last digit up. Sums stay in units of a digit until the end, so
// that none overflows early.
__global__ void add_digit_kernel(int64_t total, WeightDigit digit, const double* digit_sums, double* sums) {
  for (int64_t i = grid_thread_index(); i < total; i += grid_thread_count()) {
    const double units = digit_sums[i] + scalbn(sums[i], -digit.bits);
    const double sum = digit.position == 0 ? scalbn(units, digit.unit_exponent(i)) : units;
    sums[i] = sum == sum ? sum : std::numeric_limits<double>::quiet_NaN();  // NaN payloads vary by order.
  }
}

}  // namespace

void sum_by_digits(Context& context, const Samples& samples, const Binning& binning, SumDigit* sum_digit,
                   double* sums) {
  // A row's digits must sum within 53 bits, and all that is cut off must stay below the result's last bit.
  const int64_t total = samples.rows * binning.bins;
  const int headroom = std::bit_width(uint64_t(samples.per_row()));
  WeightDigit digit{cleared_scratch<uint64_t>(context, total), -1, max(53 - headroom, 1)};
  double* digit_sums = context.scratch<double>(total);
  sum_digit(context, samples, binning, digit, digit_sums);
  clear(context, sums, total);
  for (digit.position = ceil_div(53 + headroom, digit.bits) - 1; digit.position >= 0; --digit.position) {
    sum_digit(context, samples, binning, digit, digit_sums);
    launch<add_digit_kernel>(context, grid_stride_shape(total), total, digit, digit_sums, sums);
  }
}

}  // namespace gpuops::histogram
