// What the CPU's sort moves, and the spare memory that it moves it through.
#pragma once

#include <memory>

#include "core/digits.h"
#include "host/simd.h"

namespace gpuops::sort {

inline void prefetch_after(const void* address) {
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(address) + kCacheLineBytes));
}

// An array of keys and one of their values. If `values` is null, a key's value is its position plus `origin`.
template <class Key, class Value>
struct Items {
  static constexpr bool kHasValues = kValueBytes<Value> > 0;

  Key* keys;
  Value* values;
  int64_t origin = 0;

  Items row_at(int64_t offset) const { return {keys + offset, values ? values + offset : nullptr}; }
  Items operator+(int64_t offset) const { return {keys + offset, row_at(offset).values, origin + offset}; }

  void take(int64_t slot, const Items& source, int64_t index) const {
    keys[slot] = source.keys[index];
    if constexpr (kHasValues)
      values[slot] = source.values ? source.values[index] : Value(source.origin + index);
  }

  // Appends to one of many runs. They are more than the hardware's prefetchers follow, so each run asks for
  // its own next cache line.
  void append(int64_t slot, const Items& source, int64_t index) const {
    prefetch_after(keys + slot);
    if constexpr (kHasValues) prefetch_after(values + slot);
    take(slot, source, index);
  }

  void copy(const Items& source, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) take(i, source, i);
  }
};

// Memory that grows to the longest row that one thread has sorted.
template <class Key, class Value>
class Spare {
 public:
  Items<Key, Value> of_size(int64_t count) {
    if (count > capacity_) {
      capacity_ = count;
      keys_.reset(new Key[count]);
      if (Items<Key, Value>::kHasValues) values_.reset(new Value[count]);
    }
    return {keys_.get(), values_.get()};
  }

 private:
  int64_t capacity_ = 0;
  std::unique_ptr<Key[]> keys_;
  std::unique_ptr<Value[]> values_;
};

}  // namespace gpuops::sort
