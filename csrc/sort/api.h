// The sorts on pointers.
#pragma once

#include "core/digits.h"
#include "core/entry.h"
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

// Sorts each row, stably. There is at least one key.
inline Entry<void(Context&, const Keys&, const Payload&)> sort_rows{"sort", "sort_rows"};

}  // namespace gpuops::sort
