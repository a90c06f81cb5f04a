// The edges between the bins of torch.histc.
//
// histc has none: it computes a value's bin, with roundings of its own. That bin never falls as the value
// rises, so each bin has a least value, and counting between those gives histc's counts exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "core/range.h"
#include "host/simd.h"

namespace gpuops::accelerate {

constexpr int64_t kMostHistcBins = 1 << 20;

// Integers are divided exactly. Fails if torch's product might overflow, or the range is empty.
inline bool find_integer_edges(Range range, std::span<double> edges) {
  if (!(std::abs(range.low) <= INT32_MAX && std::abs(range.high) <= INT32_MAX)) return false;
  const int64_t bins = edges.size() - 1, low = range.low, width = int64_t(range.high) - low;
  for (int64_t bin = 0; bin <= bins; ++bin) edges[bin] = low + ceil_div(bin * width, bins);
  return width > 0;
}

// Floats are numbered in their order, so that neighbours differ by 1. Both zeros have the number 0.
template <class Float>
struct FloatNumbers {
  using Number = std::conditional_t<sizeof(Float) == 4, int32_t, int64_t>;

  static Number of(Float value) { return mirror(bit_cast<Number>(value)); }
  static Float at(Number number) { return bit_cast<Float>(mirror(number)); }

 private:
  // This turns a sign and a magnitude into two's complement, and also turns that back.
  static Number mirror(Number bits) { return bits < 0 ? std::numeric_limits<Number>::min() - bits : bits; }
};

// Edges are found a batch at a time, in loops that are vectorised.
constexpr int kEdgeBatch = 64;

// Replaces each guess by the least float for which `passes(i, float)` holds, as it does for all greater ones.
// It bisects the 16 floats around the guess, and fails if the answer is not among them.
template <class Float, class Test>
bool refine(Float (&guesses)[kEdgeBatch], const Test& passes) {
  using Numbers = FloatNumbers<Float>;
  constexpr int kReach = 8;
  typename Numbers::Number last_failing[kEdgeBatch], misses = 0;
  for (int i = 0; i < kEdgeBatch; ++i) last_failing[i] = Numbers::of(guesses[i]) - kReach;
  for (int half = kReach; half > 0; half /= 2) {
    for (int i = 0; i < kEdgeBatch; ++i)
      last_failing[i] += passes(i, Numbers::at(last_failing[i] + half)) ? 0 : half;
  }
  for (int i = 0; i < kEdgeBatch; ++i) {
    const auto distance = last_failing[i] - Numbers::of(guesses[i]);
    misses += (distance == -kReach) | (distance == kReach - 1);
    guesses[i] = Numbers::at(last_failing[i] + 1);
  }
  return misses == 0;
}

// torch's bin of x is `(x - low) * bins / width`, rounded down. Fails if that arithmetic might overflow or
// underflow, or the range is empty.
template <class Float>
bool find_float_edges(Range range, std::span<double> edges) {
  using Limits = std::numeric_limits<Float>;
  using Numbers = FloatNumbers<Float>;
  const int bins = edges.size() - 1;
  const Float low = range.low, high = range.high, width = high - low;
  if (!(width >= Limits::min() / Limits::epsilon() && is_finite(width * Float(bins)))) return false;
  edges.front() = low, edges.back() = high;
  bool are_found = true;
  with_best_isa([=, &are_found] {
    for (int first = 1; first < bins; first += kEdgeBatch) {
      // First comes each bin's least distance from `low`, and then the least value at that distance.
      Float bin[kEdgeBatch], distances[kEdgeBatch], values[kEdgeBatch];
      for (int i = 0; i < kEdgeBatch; ++i) bin[i] = min(first + i, bins - 1);
      for (int i = 0; i < kEdgeBatch; ++i) distances[i] = width * bin[i] / Float(bins);
      are_found &=
          refine(distances, [&](int i, Float distance) { return distance * Float(bins) / width >= bin[i]; });
      for (int i = 0; i < kEdgeBatch; ++i) {
        // `x - low` rounds up to a distance from halfway between it and the float before it.
        const Float shorter = Numbers::at(Numbers::of(distances[i]) - 1);
        values[i] = low + shorter + (distances[i] - shorter) / 2;
      }
      are_found &= refine(values, [&](int i, Float x) { return x - low >= distances[i]; });
      std::copy_n(values, min(kEdgeBatch, bins - first), edges.begin() + first);
    }
  });
  return are_found;
}

}  // namespace gpuops::accelerate
