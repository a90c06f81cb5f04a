// What op.cpp asks of a backend: to sort contiguous rows of keys, with at most one word riding along.
#pragma once

#include <bit>

#include "core/context.h"
#include "core/digits.h"
#include "core/method.h"
#include "core/rows.h"

namespace gpuops::sort {

struct Keys {
  const void* input;
  void* output;
  DType dtype;
  EvenRows rows;
  bool descending;
  int begin_bit, end_bit;
  const int32_t* needed = nullptr;  // On the device. If it holds 0, nobody will read the results.

  int bits() const { return end_bit - begin_bit; }

  // Of the bits that are sorted by, `bits` from `low` on; or all of them.
  template <class Key>
  BitField<Key> field(int low, int bits) const {
    return BitField<Key>({dtype, descending}, begin_bit + low, bits);
  }

  template <class Key>
  BitField<Key> field() const {
    return field<Key>(0, bits());
  }
};

struct Payload {
  const void* input = nullptr;  // If null, each key carries its position in its row.
  void* output = nullptr;       // If null, there is no payload.
  int width = 0;                // 4 or 8.
};

// There is at least one key.
void sort_rows(Context&, const Keys&, const Payload&);

// output[row][i] = input[row][indices[row][i]], for items of `item_bytes`.
template <class Index>
void gather(Context&, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output);

struct Grouping {
  const void* ids;
  DType dtype;
  int64_t count;
  uint32_t size;
  int64_t *order, *counts, *offsets;

  // An id's key is itself, or `size` if it is out of range.
  template <class T>
  GPUOPS_HD uint32_t key_of(int64_t position) const {
    return min(uint64_t(int64_t(static_cast<const T*>(ids)[position])), size);
  }
};

void group(Context&, const Grouping&);

// Fills `groups.order`, and returns the sorted keys.
inline const uint32_t* sort_group_keys(Context& context, const Grouping& groups, const uint32_t* keys) {
  uint32_t* sorted = context.scratch<uint32_t>(groups.count);
  if (groups.count > 0) {
    sort_rows(context,
              {keys, sorted, DType::kUInt32, {1, groups.count}, false, 0, int(std::bit_width(groups.size))},
              {nullptr, groups.order, sizeof(int64_t)});
  }
  return sorted;
}

}  // namespace gpuops::sort
