// The probe of the digits of ordered keys.
#include "core/digits.h"
#include "probes.h"

namespace probes {
namespace {

PROBE(bit_field) {
  const BitField<uint16_t> field({DType(a.numbers[0]), a.numbers[1] != 0}, a.numbers[2], a.numbers[3]);
  for (int key = 0; key < 1 << 16; ++key) a.as<int64_t>(0)[key] = field(key);
}

}  // namespace
}  // namespace probes
