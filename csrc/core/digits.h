// The digits of a key, by which radix sorts and radix selects divide keys.
//
// KeyOrder turns a key into its place: an unsigned integer that sorts as the key does. A digit is a few bits
// of that place. Keys are never rewritten, so they keep their own bits, NaN payloads and -0 included.
#pragma once

#include "core/key_order.h"

namespace gpuops {

// On a GPU a digit is a byte: one instruction extracts it, and a warp's counters take 1 KiB.
constexpr int kDigitBits = 8;
constexpr int kRadix = 1 << kDigitBits;

// Bits [shift, shift + bits) of a key's place: one digit, or all that is sorted by.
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

  // The same in fewer instructions, for keys known to be integers.
  GPUOPS_HD Word of_integer(Word key) const { return (key >> shift ^ shifted_flip) & mask; }
};

// The type of the values that travel with keys, where there are none.
struct NoValue {};

template <class Value>
constexpr int kValueBytes = std::is_empty_v<Value> ? 0 : sizeof(Value);

}  // namespace gpuops
