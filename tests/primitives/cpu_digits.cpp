// The probes of ordered keys and their digits. Each goes through all the keys of 16 bits.
#include "core/digits.h"
#include "probes.h"

namespace probes {
namespace {

PROBE(bit_field) {
  const BitField<uint16_t> field({DType(a.numbers[0]), a.numbers[1] != 0}, a.numbers[2], a.numbers[3]);
  for (int key = 0; key < 1 << 16; ++key) a.as<int64_t>(0)[key] = field(key);
}

PROBE(key_order) {
  const KeyOrder<uint16_t> order(DType(a.numbers[0]), a.numbers[1]);
  for (int key = 0; key < 1 << 16; ++key)
    a.as<int64_t>(0)[key] = order(key), a.as<int64_t>(1)[key] = order.bits_of(order(key));
}

PROBE(top_aligned_order) {
  const TopAlignedOrder<uint32_t> order(DType(a.numbers[0]), a.numbers[1]);
  for (uint32_t key = 0; key < 1 << 16; ++key) {
    const uint32_t ordered = a.as<int64_t>(0)[key] = order(key << order.shift());
    a.as<int64_t>(1)[key] = order.top_bits_at(ordered) >> order.shift();
  }
}

PROBE(reversible_order) {
  const ReversibleOrder<uint16_t> order{DType(a.numbers[0])};
  for (int key = 0; key < 1 << 16; ++key)
    a.as<int64_t>(0)[key] = order(key), a.as<int64_t>(1)[key] = order.bits_of(order(key));
}

}  // namespace
}  // namespace probes
