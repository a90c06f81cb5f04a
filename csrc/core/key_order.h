// Maps the bits of a key to an unsigned integer that sorts as the key does.
#pragma once

#include "core/dtype.h"

namespace gpuops {

// Keys narrower than a register are worked on in one.
template <class Bits>
using Register = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;

// One formula serves every dtype of a width, so kernels are instantiated by width alone.
//
// Floats are a sign and a magnitude. Taking the magnitude from the middle of the range, or adding it, ties
// -0 with +0; magnitudes above infinity's are NaNs, and tie at the top. A bool is a magnitude whose
// "infinity" is 0. Integers only need their sign bit flipped.
template <class Bits>
struct KeyOrder {
  using Word = Register<Bits>;
  static constexpr Word kAllBits = Bits(~Bits(0)), kTopBit = kAllBits / 2 + 1;

  Word sign = 0, infinity = kAllBits, flip = 0;

  KeyOrder(DType dtype, bool descending) {
    if (is_float(dtype)) sign = kTopBit;
    if (is_signed_integer(dtype)) flip = kTopBit;
    if (dtype == DType::kBool) infinity = 0;
    if (dtype == DType::kFloat16) infinity = 0x7c00;
    if (dtype == DType::kBFloat16) infinity = 0x7f80;
    if (dtype == DType::kFloat32) infinity = 0x7f800000;
    if (dtype == DType::kFloat64) infinity = Word(0x7ff0000000000000);
    if (descending) flip ^= kAllBits;
  }

  GPUOPS_HD Word operator()(Word bits) const {
    const Word magnitude = bits & ~sign;
    const Word centred = bits & sign ? Word(0) - magnitude : magnitude;
    return (magnitude > infinity ? kAllBits : (centred + sign) & kAllBits) ^ flip;
  }
};

}  // namespace gpuops
