// What op.cpp asks of a backend: to sort contiguous rows of keys, with at most one word riding along.
#pragma once

#include <bit>

#include "core/context.h"
#include "core/key_order.h"

namespace gpuops::sort {

struct Keys {
  const void* input;
  void* output;
  DType dtype;
  int64_t rows, length;
  bool descending;
  int begin_bit, end_bit;

  int bits() const { return end_bit - begin_bit; }
};

struct Payload {
  const void* input = nullptr;  // If null, each key carries its position in its row.
  void* output = nullptr;       // If null, there is no payload.
  int width = 0;                // 4 or 8.
};

// Bits [shift, shift + bits) of a key's place in the order: one digit, or all that is sorted by.
template <class Key>
struct BitField {
  using Word = Register<Key>;

  KeyOrder<Key> order;
  int shift;
  Word mask, shifted_flip;

  BitField(const Keys& keys, int shift, int bits)
      : order(keys.dtype, keys.descending),
        shift(bits > 0 ? shift : 0),
        mask(bits < 8 * sizeof(Word) ? (Word(1) << bits) - 1 : ~Word(0)),
        shifted_flip(order.flip >> this->shift) {}

  explicit BitField(const Keys& keys) : BitField(keys, keys.begin_bit, keys.bits()) {}

  GPUOPS_HD Word operator()(Word key) const { return order(key) >> shift & mask; }
  GPUOPS_HD Word of_integer(Word key) const { return (key >> shift ^ shifted_flip) & mask; }
};

// There is at least one key.
void sort_rows(Context&, const Keys&, const Payload&);

// output[row][i] = input[row][indices[row][i]], for items of `item_bytes`.
template <class Index>
void gather(Context&, int64_t rows, int64_t length, const Index* indices, int64_t item_bytes,
            const void* input, void* output);

struct Groups {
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

void group(Context&, const Groups&);

// Fills `groups.order`, and returns the sorted keys.
inline const uint32_t* sort_group_keys(Context& context, const Groups& groups, const uint32_t* keys) {
  uint32_t* sorted = context.scratch<uint32_t>(groups.count);
  if (groups.count > 0) {
    sort_rows(context,
              {keys, sorted, DType::kUInt32, 1, groups.count, false, 0, int(std::bit_width(groups.size))},
              {nullptr, groups.order, sizeof(int64_t)});
  }
  return sorted;
}

}  // namespace gpuops::sort
