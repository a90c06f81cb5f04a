// Turns `element <op> constant` into a Comparison, by searching for the bit patterns at which the answer
// changes.
#pragma once

#include <algorithm>
#include <array>
#include <compare>

#include "compact/compact.h"
#include "core/key_order.h"

namespace gpuops::compact {

// Which outcomes of a comparison pass.
struct Relation {
  bool less, equal, greater, unordered;
};

// `compare(bits)` orders the element that has those bits against the constant.
template <class Bits, class Compare>
Comparison<Bits> comparison_for(DType dtype, Relation relation, Compare compare) {
  // Only `ne` passes NaN, and it is all that `eq` is not.
  const bool is_inverted = relation.unordered;
  if (is_inverted) relation = {!relation.less, !relation.equal, !relation.greater, false};

  // The patterns after 0 at which the answer flips. Two flips at one pattern cancel.
  bool is_zero_kept = is_inverted;
  std::array<Bits, 4> flips{};  // 0 is a free place.
  const auto flip_at = [&](Bits bits) {
    if (Bits* same = std::ranges::find(flips, bits); same != flips.end()) {
      *same = 0;
    } else {
      *std::ranges::find(flips, 0) = bits;
    }
  };

  // Adds the passing part of the `count` patterns from `first` on, whose values rise or fall.
  const auto add_passing = [&](Bits first, Bits count, bool rises) {
    const auto count_while = [&](auto holds) {
      Bits held = 0;
      for (Bits step = Bits(1) << (8 * sizeof(Bits) - 1); step > 0; step /= 2) {
        if (step <= count - held && holds(compare(Bits(first + held + step - 1)))) held += step;
      }
      return held;
    };
    if (compare(first) == std::partial_ordering::unordered) return;
    const Bits equal_begin = count_while([&](auto order) { return rises ? order < 0 : order > 0; });
    const Bits equal_end = count_while([&](auto order) { return rises ? order <= 0 : order >= 0; });
    const Bits begin = (rises ? relation.less : relation.greater) ? 0
                       : relation.equal                           ? equal_begin
                                                                  : equal_end;
    const Bits end = (rises ? relation.greater : relation.less) ? count
                     : relation.equal                           ? equal_end
                                                                : equal_begin;
    if (first == 0 && begin == 0 && end > 0) is_zero_kept = !is_zero_kept;
    flip_at(first + begin);
    flip_at(first + end);
  };

  constexpr Bits kTopBit = KeyOrder<Bits>::kTopBit;
  const Bits count = is_float(dtype) ? KeyOrder<Bits>(dtype, false).infinity + 1 : kTopBit;
  add_passing(0, count, true);

  add_passing(kTopBit, count, !is_float(dtype));

  std::ranges::sort(flips, std::greater{});
  Comparison<Bits> comparison{.is_zero_kept = is_zero_kept};

  for (int i = 0; i < comparison.kFlips; ++i) comparison.flips_above[i] = flips[i] - 1;
  return comparison;
}

}  // namespace gpuops::compact
