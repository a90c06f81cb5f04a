// The edges between the bins of torch.histc.
//
// histc has none: it computes a value's bin, with roundings of its own. That bin never falls as the value
// rises, so each bin has a least value, and counting between those gives histc's counts exactly.
#pragma once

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

// The float that is `steps` floats above `value`. Both zeros count as one.
template <class Float>
Float stepped(Float value, int steps) {
  using Bits = std::conditional_t<sizeof(Float) == 4, int32_t, int64_t>;
  // This turns a sign and a magnitude into an integer that rises with the float, and also turns that back.
  const auto mirror = [](Bits bits) { return bits < 0 ? std::numeric_limits<Bits>::min() - bits : bits; };
  return bit_cast<Float>(mirror(mirror(bit_cast<Bits>(value)) + steps));
}

// The least float that passes a test which all greater floats pass too. It tries the few around `guess`, with
// no branch, so that a loop of calls is vectorised. If the answer is not among them, it counts a miss.
template <class Float, class Test>
Float least_near(Float guess, const Test& passes, int& misses) {
  constexpr int kReach = 4;
  int failures = 0;
#pragma GCC unroll 16
  for (int steps = -kReach; steps <= kReach; ++steps) failures += !passes(stepped(guess, steps));
  misses += (failures == 0) | (failures > 2 * kReach);
  return stepped(guess, failures - kReach);
}

// torch's bin of x is `(x - low) * bins / width`, rounded down. Fails if that arithmetic might overflow or
// underflow, or the range is empty.
template <class Float>
bool find_float_edges(Range range, std::span<double> edges) {
  using Limits = std::numeric_limits<Float>;
  const int bins = edges.size() - 1;
  const Float low = range.low, high = range.high, width = high - low;
  if (!(width >= Limits::min() / Limits::epsilon() && is_finite(width * Float(bins)))) return false;
  edges.front() = low, edges.back() = high;
  bool are_found = false;
  with_best_isa([=, &are_found] {
    int misses = 0;
    for (int bin = 1; bin < bins; ++bin) {
      const auto reaches_bin = [=](Float distance) { return distance * Float(bins) / width >= Float(bin); };
      const Float distance = least_near(width * Float(bin) / Float(bins), reaches_bin, misses);
      // `x - low` rounds up to that distance from halfway between it and the float before it.
      const Float shorter = stepped(distance, -1), guess = low + shorter + (distance - shorter) / 2;
      edges[bin] = least_near(guess, [=](Float x) { return x - low >= distance; }, misses);
    }
    are_found = misses == 0;
  });
  return are_found;
}

}  // namespace gpuops::accelerate
