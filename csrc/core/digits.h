// The digits of a key, by which radix sorts and radix selects divide keys.
//
// A digit is a few bits of the ordered key (core/key_order.h). Sorts compute it afresh from the key each
// time, and never rewrite the key, which therefore keeps its own bits, even those of a NaN or of -0.
#pragma once

#include "core/key_order.h"

namespace gpuops {

// On a GPU a digit is a byte: one instruction extracts it, and a warp's counters take 1 KiB.
constexpr int kDigitBits = 8;
constexpr int kRadix = 1 << kDigitBits;

// Extracts the bits [shift, shift + bits) of the ordered key: one digit, or all the bits that are sorted by.
template <class Key>
struct BitField {
  using Word = Register<Key>;

  KeyOrder<Key> order;
  int shift;
  Word mask, shifted_flip;

  explicit BitField(KeyOrder<Key> order, int shift = 0, int bits = 8 * sizeof(Key))
      : order(order),
        shift(bits > 0 ? shift : 0),
        mask(bits < 8 * sizeof(Word) ? (Word(1) << bits) - 1 : ~Word(0)),
        shifted_flip(order.flip >> this->shift) {}

  GPUOPS_HD Word operator()(Word key) const { return order(key) >> shift & mask; }

  // Gives the same in fewer instructions, if the keys are integers.
  GPUOPS_HD Word of_integer(Word key) const { return (key >> shift ^ shifted_flip) & mask; }
};

// Stands for the type of the values that move with the keys, in a sort that has none.
struct NoValue {};

template <class Value>
constexpr int kValueBytes = std::is_empty_v<Value> ? 0 : sizeof(Value);

}  // namespace gpuops
