// The edges between the bins of torch.histc.
//
// histc has none: it computes a value's bin, with roundings of its own. That bin never falls as the value
// rises, so each bin has a least value, and counting between those gives histc's counts exactly.
#pragma once

#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "core/range.h"

namespace gpuops::accelerate {

constexpr int64_t kMostHistcBins = 1 << 20;

// Integers are divided exactly. Fails if torch's product might overflow, or the range is empty.
inline bool find_integer_edges(Range range, std::span<double> edges) {
  if (!(std::abs(range.low) <= INT32_MAX && std::abs(range.high) <= INT32_MAX)) return false;
  const int64_t bins = edges.size() - 1, low = range.low, width = int64_t(range.high) - low;
  for (int64_t bin = 0; bin <= bins; ++bin) edges[bin] = low + ceil_div(bin * width, bins);
  return width > 0;
}

// Fails if torch's arithmetic might overflow or underflow, or the range is empty.
template <class Float>
bool find_float_edges(Range range, std::span<double> edges) {
  using Limits = std::numeric_limits<Float>;
  const int64_t bins = edges.size() - 1;
  const Float low = range.low, high = range.high, width = high - low;
  if (!(width >= Limits::min() / Limits::epsilon() && is_finite(width * Float(bins)))) return false;
  const Float error =
      4 * Limits::epsilon() * width + 4 * Limits::epsilon() * max(std::abs(low), std::abs(high));
  edges.front() = low, edges.back() = high;
  for (int64_t bin = 1; bin < bins; ++bin) {
    const Float guess = low + double(width) * bin / bins;
    Float outside = max(guess - error, low), inside = min(guess + error, high);
    for (Float x; (x = std::midpoint(outside, inside)) != outside && x != inside;) {
      ((x - low) * Float(bins) / width >= Float(bin) ? inside : outside) = x;
    }
    edges[bin] = inside;
  }
  return true;
}

}  // namespace gpuops::accelerate
