// One pass of a lexicographic sort. Narrow keys are packed into one unsigned key that sorts as they do
// together. That key is gathered into the order so far, and a stable sort by it carries the order along.
#pragma once

#include <bit>

#include "sort/backend.h"

namespace gpuops::sort {

// Calls `f` with an unsigned integer of 1, 2 or 4 bytes.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
GPUOPS_HD void visit_narrow_width(int bytes, F&& f) {
  bytes == 1 ? f(uint8_t{}) : bytes == 2 ? f(uint16_t{}) : f(uint32_t{});
}

// A key of up to 4 bytes, which takes the bits from `shift` on in the packed key.
struct PackedKey {
  const void* data;
  int width, shift;
  KeyOrder<uint32_t> order{DType::kUInt32, false};

  // `Bits` has the key's width.
  template <class Bits>
  GPUOPS_HD uint64_t bits_at(int64_t position) const {
    return uint64_t(Bits(order(static_cast<const Bits*>(data)[position]))) << shift;
  }
};

struct KeyPack {
  PackedKey keys[kBytesOfLexicalPass];
  int size = 0, bytes = 0;

  // The new key decides before those that were added earlier.
  void add(const LexicalKey& given) {
    PackedKey& key = keys[size++] = {given.data, width_of(given.dtype), 8 * bytes};
    visit_narrow_width(key.width, [&]<class Bits>(Bits) {
      // The orders of all narrow keys work in 32 bits, and differ only in what they cut off at the end.
      const KeyOrder<Bits> order(given.dtype, given.descending);
      key.order.sign = order.sign;
      key.order.infinity = order.infinity;
      key.order.flip = order.flip;
    });
    bytes += key.width;
  }

  // The packed key has 2, 4 or 8 bytes.
  int width() const { return std::bit_ceil(unsigned(bytes)); }
  DType dtype() const { return bytes <= 2 ? DType::kUInt16 : bytes <= 4 ? DType::kUInt32 : DType::kUInt64; }
};

// The function behind refine_order.
inline int make_lexical_pass(Context& context, std::span<const LexicalKey> keys, int64_t count,
                             ConstIndices order, Indices refined) {
  size_t taken = 0;
  for (int bytes = 0; taken < keys.size() && (bytes += width_of(keys[taken].dtype)) <= kBytesOfLexicalPass;)
    ++taken;
  if (taken == 0 || count == 0) return taken;

  const Context::ScratchScope scope(context);
  LexicalKey key = keys[0];
  if (taken > 1) {
    KeyPack pack;
    for (const LexicalKey& narrow : keys.first(taken)) pack.add(narrow);
    void* packed = context.scratch<char>(count * pack.width());
    pack_keys(context, pack, count, packed);
    key = {packed, pack.dtype(), false};
  }
  const int width = width_of(key.dtype);
  if (order) {
    void* gathered = context.scratch<char>(count * width);
    gather(context, {1, count}, 1, order, {key.data, gathered, width});
    key.data = gathered;
  }
  dispatch_rows(context,
                one_row(key.data, context.scratch<char>(count * width), key.dtype, count, key.descending),
                {order.data, refined.data, refined.width});
  return taken;
}

}  // namespace gpuops::sort
