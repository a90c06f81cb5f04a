// Keeps the items that pass a test. Each pass tests them anew, which is quicker than storing a mask.
#pragma once

#include "compact/comparison.h"
#include "compact/cpu/packing.h"

namespace gpuops::compact {

inline void keep_by_groups(Context& context, const Items& input, const Test& test, int64_t* count,
                           const DeferredOutput& deferred) {
  visit_width(width_of(input.dtype), [&]<class Bits>(Bits) {
    const Comparison<Bits> passes = Condition<Bits>(input.dtype, test.relation).against(test.constant);
    const GroupOffsets offsets = find_offsets<Bits>(context, input, count, [=](const Bits* items, int size) {
      int kept = 0;
      for (int i = 0; i < size; ++i) kept += passes(items[i]);
      return kept;
    });
    const auto write = [=](int64_t, const Bits* items, int size, Bits* target, int64_t capacity) {
      uint8_t keep[kGroup];
      for (int i = 0; i < size; ++i) keep[i] = passes(items[i]);
      pack_into(keep, items, size, target, capacity);
    };
    fill_output<Bits, Bits>(input, offsets, deferred.allocate(), 1, write);
  });
}

}  // namespace gpuops::compact
