// The CPU's sorts of rows that need no digits: those in order, and very short ones. `source` may be `target`.
#pragma once

#include "host/compare_all.h"
#include "sort/cpu/items.h"

namespace gpuops::sort {

constexpr int kMostUnrolled = 8;

// Copies a row that only rises or only falls, and returns whether it did. Such rows are common, and most
// others show themselves within a few keys.
template <class Key, class Value>
bool take_if_monotonic(Items<Key, Value> source, Items<Key, Value> target, int64_t count,
                       const BitField<Key> field) {
  bool rises = false, falls = false;
  Register<Key> last = field(source.keys[0]);
  for (int64_t i = 1; i < count; ++i) {
    const Register<Key> ordered = field(source.keys[i]);
    rises |= ordered > last, falls |= ordered < last, last = ordered;
    if (rises & falls) return false;
  }
  if (source.keys == target.keys) return !falls;
  if (!falls) return target.copy(source, count), true;
  // A falling row is copied from its end, but each run of ties is copied forwards.
  for (int64_t end = count, slot = 0, start; end > 0; end = start) {
    const Register<Key> ordered = field(source.keys[start = end - 1]);
    while (start > 0 && field(source.keys[start - 1]) == ordered) --start;
    for (int64_t i = start; i < end; ++i) target.take(slot++, source, i);
  }
  return true;
}

// Each key counts those before it. These are too few keys for vectors to pay, so the loops are unrolled, and
// have no branches but on `count`.
template <class Key, class Value>
void rank_each(Items<Key, Value> source, Items<Key, Value> target, int count, const BitField<Key> field) {
  Key keys[kMostUnrolled];
  Value values[kMostUnrolled];
  Register<Key> ordered[kMostUnrolled];
  int slots[kMostUnrolled] = {};
  const Items<Key, Value> copy{keys, values};
#pragma GCC unroll 8
  for (int i = 0; i < kMostUnrolled && i < count; ++i) {
    copy.take(i, source, i);
    ordered[i] = field(keys[i]);
    for (int j = 0; j < i; ++j) slots[j] += ordered[j] > ordered[i], slots[i] += ordered[j] <= ordered[i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < kMostUnrolled && i < count; ++i) target.take(slots[i], copy, i);
}

// Does the same with vectors, for up to kMostCompared keys.
template <class Key, class Value>
void compare_all(Items<Key, Value> source, Items<Key, Value> target, int count, const BitField<Key> field) {
  Key keys[kMostCompared];
  Value values[kMostCompared];
  Register<Key> ordered[kMostCompared];
  uint8_t order[kMostCompared];
  if (source.keys == target.keys) (source = {keys, values}).copy(target, count);
  with_best_isa([&ordered, count, source, field] {
    for (int i = 0; i < count; ++i) ordered[i] = field(source.keys[i]);
  });
  order_by_comparing(ordered, count, order);
  for (int slot = 0; slot < count; ++slot) target.take(slot, source, order[slot]);
}

}  // namespace gpuops::sort
