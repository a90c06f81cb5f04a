// The keys whose distinct values are found: the elements of an array, or its packed slices.
#pragma once

#include "core/bits.h"
#include "core/key_order.h"

namespace gpuops::unique {

struct FlatKeys {
  const void* data;
  DType dtype;
  int64_t length;
  bool equal_nan = true;

  bool is_nan_alone() const { return !equal_nan && is_float(dtype); }
};

// The same keys, for a kernel. An *ordered key* is an unsigned integer that sorts as its key does.
template <class Bits>
struct TypedKeys {
  using Word = Register<Bits>;
  static constexpr Word kOrderedNan = KeyOrder<Bits>::kAllBits;

  const Bits* data;
  int64_t length;
  KeyOrder<Bits> order;
  bool is_nan_alone;

  template <class Source>
  explicit TypedKeys(const Source& keys)
      : data(static_cast<const Bits*>(keys.data)),
        length(keys.length),
        order(keys.dtype, false),
        is_nan_alone(!keys.equal_nan && is_float(keys.dtype)) {}

  GPUOPS_HD Word ordered_at(int64_t position) const { return order(data[position]); }
  GPUOPS_HD bool stands_alone(Word ordered) const { return is_nan_alone && ordered == kOrderedNan; }

  // Compares the bits of two keys. They differ if their ordered keys do, or if they are NaNs that stand
  // alone.
  GPUOPS_HD bool differ(Word a, Word b) const {
    const Word of_a = a & ~order.sign, of_b = b & ~order.sign;
    const bool are_nans = (of_a > order.infinity) & (of_b > order.infinity);
    return are_nans & is_nan_alone | !are_nans & (a != b) & ((of_a | of_b) != 0);
  }

  // Whether keys differ exactly if their bits do.
  GPUOPS_HD bool are_plain_integers() const { return order.infinity == order.kAllBits; }
};

// Only keys of 4 or 8 bytes are hashed, since narrower ones always fit a direct table.
template <class F>
void visit_hashed(const FlatKeys& keys, F f) {
  width_of(keys.dtype) == 8 ? f(TypedKeys<uint64_t>(keys)) : f(TypedKeys<uint32_t>(keys));
}

}  // namespace gpuops::unique
