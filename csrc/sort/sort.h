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

// output[row][i] = input[row][indices[row][i]], for items of `item_bytes`. With a stride, rows are
// columns.h's.
template <class Index>
void gather(Context&, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output, int64_t stride = 1);

}  // namespace gpuops::sort
