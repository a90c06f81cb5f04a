// What lexsort asks of a backend: to pack several narrow keys into one unsigned key that sorts as they do.
#pragma once

#include <bit>

#include "core/context.h"
#include "core/key_order.h"

namespace gpuops::sort {

// Calls `f` with an unsigned integer of 1, 2 or 4 bytes.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
GPUOPS_HD void visit_narrow_width(int bytes, F&& f) {
  bytes == 1 ? f(uint8_t{}) : bytes == 2 ? f(uint16_t{}) : f(uint32_t{});
}

// A key of up to 4 bytes, and its bits of the packed one.
struct PackedKey {
  const void* data;
  int width, shift;
  KeyOrder<uint32_t> order{DType::kUInt32, false};

  // For `Bits` of the key's width.
  template <class Bits>
  GPUOPS_HD uint64_t bits_at(int64_t position) const {
    return uint64_t(Bits(order(static_cast<const Bits*>(data)[position]))) << shift;
  }
};

struct KeyPack {
  static constexpr int kMostBytes = 8;

  PackedKey keys[kMostBytes];
  int size = 0, bytes = 0;

  // It decides before the keys that were added earlier.
  void add(const void* data, DType dtype, bool descending) {
    PackedKey& key = keys[size++] = {data, width_of(dtype), 8 * bytes};
    visit_narrow_width(key.width, [&]<class Bits>(Bits) {
      // The orders of all narrow keys work in 32 bits, and differ only in what they cut off at the end.
      const KeyOrder<Bits> order(dtype, descending);
      key.order.sign = order.sign;
      key.order.infinity = order.infinity;
      key.order.flip = order.flip;
    });
    bytes += key.width;
  }

  // Of the packed key: 2, 4 or 8.
  int width() const { return std::bit_ceil(unsigned(bytes)); }
};

// There are at least two keys.
void pack_keys(Context&, const KeyPack&, int64_t count, void* packed);

}  // namespace gpuops::sort
