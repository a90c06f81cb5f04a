// Rows that need no digits on the CPU: sorted ones, and very short ones. `source` may be `target`.
#pragma once

#include "host/compare_all.h"
#include "sort/cpu_items.h"

namespace gpuops::sort {

constexpr int kMostUnrolled = 8;

// Sorted rows are common, in either direction. Any other shows itself within a few keys.
template <class Key, class Value>
bool take_if_monotonic(Items<Key, Value> source, Items<Key, Value> target, int64_t count,
                       const BitField<Key> place_of) {
  bool rises = false, falls = false;
  Register<Key> last = place_of(source.keys[0]);
  for (int64_t i = 1; i < count; ++i) {
    const Register<Key> place = place_of(source.keys[i]);
    rises |= place > last, falls |= place < last, last = place;
    if (rises & falls) return false;
  }
  if (source.keys == target.keys) return !falls;
  if (!falls) return target.copy(source, count), true;
  // From the end, but ties keep their order.
  for (int64_t end = count, slot = 0, start; end > 0; end = start) {
    const Register<Key> place = place_of(source.keys[start = end - 1]);
    while (start > 0 && place_of(source.keys[start - 1]) == place) --start;
    for (int64_t i = start; i < end; ++i) target.take(slot++, source, i);
  }
  return true;
}

// Too few for vectors to pay. The loops are unrolled, and have no branches but on `count`.
template <class Key, class Value>
void rank_each(Items<Key, Value> source, Items<Key, Value> target, int count, const BitField<Key> place_of) {
  Key keys[kMostUnrolled];
  Value values[kMostUnrolled];
  Register<Key> places[kMostUnrolled];
  int slots[kMostUnrolled] = {};
  const Items<Key, Value> copy{keys, values};
#pragma GCC unroll 8
  for (int i = 0; i < kMostUnrolled && i < count; ++i) {
    copy.take(i, source, i);
    places[i] = place_of(keys[i]);
    for (int j = 0; j < i; ++j) slots[j] += places[j] > places[i], slots[i] += places[j] <= places[i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < kMostUnrolled && i < count; ++i) target.take(slots[i], copy, i);
}

template <class Key, class Value>
void compare_all(Items<Key, Value> source, Items<Key, Value> target, int count,
                 const BitField<Key> place_of) {
  Key keys[kMostCompared];
  Value values[kMostCompared];
  Register<Key> places[kMostCompared];
  uint8_t order[kMostCompared];
  if (source.keys == target.keys) (source = {keys, values}).copy(target, count);
  with_best_isa([&places, count, source, place_of] {
    for (int i = 0; i < count; ++i) places[i] = place_of(source.keys[i]);
  });
  order_by_comparing(places, count, order);
  for (int slot = 0; slot < count; ++slot) target.take(slot, source, order[slot]);
}

}  // namespace gpuops::sort
