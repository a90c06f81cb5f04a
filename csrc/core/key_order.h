// Maps the bits of a key to its *ordered key*: an unsigned integer that sorts as the key does.
//
// A map is chosen by the dtype at run time, and one formula serves every dtype of a width. Kernels are
// therefore compiled once for each width. All the maps put NaNs of either sign after infinity.
//
//   KeyOrder          is the order of torch.sort: -0 ties with +0, and all NaNs tie. Use it by default.
//   TopAlignedOrder   is the same order in three integer operations where KeyOrder takes seven. It needs the
//                     key at the top of a word, and its results use all the bits of that word. It suits a
//                     GPU kernel that does little else with most keys, as selection does.
//   ReversibleOrder   ties nothing, so the key's own bits can be recovered. It suits code that keeps only the
//                     ordered keys, such as a rank filter, or an atomic maximum of floats.
#pragma once

#include "core/dtype.h"

namespace gpuops {

// The word in which a key of this type is worked on: 32 bits, or 64.
template <class Bits>
using Register = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;

// The bits of +infinity in a float dtype. Greater magnitudes are NaNs.
GPUOPS_HD constexpr uint64_t infinity_bits(DType dtype) {
  return dtype == DType::kFloat16    ? 0x7c00
         : dtype == DType::kBFloat16 ? 0x7f80
         : dtype == DType::kFloat32  ? 0x7f800000
                                     : 0x7ff0000000000000;
}

// A float is a sign and a magnitude. Its magnitude is added to the middle of the range, or subtracted from
// it, which ties -0 with +0. Magnitudes above infinity's all map to the top. A bool is a magnitude whose
// "infinity" is 0, so all true bytes tie. An integer only needs its sign bit flipped.
template <class Bits>
struct KeyOrder {
  using Word = Register<Bits>;
  static constexpr Word kAllBits = Bits(~Bits(0)), kTopBit = kAllBits / 2 + 1;

  Word sign = 0, infinity = kAllBits, flip = 0;

  GPUOPS_HD KeyOrder(DType dtype, bool descending) {
    if (is_float(dtype)) sign = kTopBit, infinity = infinity_bits(dtype);
    if (is_signed_integer(dtype)) flip = kTopBit;
    if (dtype == DType::kBool) infinity = 0;
    if (descending) flip ^= kAllBits;
  }

  GPUOPS_HD Word operator()(Word bits) const {
    const Word magnitude = bits & ~sign;
    const Word centred = bits & sign ? Word(0) - magnitude : magnitude;
    return (magnitude > infinity ? kAllBits : (centred + sign) & kAllBits) ^ flip;
  }

  // The bits of a key that has this ordered key, which must not be that of the NaNs. A zero is +0.
  GPUOPS_HD Word bits_of(Word ordered) const {
    ordered ^= flip;
    return ordered < sign ? sign | (sign - ordered) : ordered - sign;
  }
};

// A float's magnitude is added to infinity's, or subtracted from it. That ties the zeros, and sends the NaNs
// of both signs above twice infinity, where one minimum ties them. The two products run on the GPU's
// multiplier, which would otherwise be idle.
template <class Word>
class TopAlignedOrder {
 public:
  TopAlignedOrder(DType dtype, bool descending)
      : dtype_(dtype), shift_(8 * (sizeof(Word) - width_of(dtype))) {
    const Word infinity = is_float(dtype) ? Word(infinity_bits(dtype)) << shift_ : 0;
    if (is_float(dtype)) magnitude_ = kTopBit - 1, float_sign_ = ~Word(0), zero_ = infinity;
    if (is_signed_integer(dtype)) zero_ = kTopBit;
    if (is_float(dtype) || dtype == DType::kBool) last_ = 2 * infinity + (Word(1) << shift_);
    if (descending) direction_ = flip_ = ~Word(0);
  }

  // `top_bits` are the key's bits, shifted up by `shift()`.
  GPUOPS_HD Word operator()(Word top_bits) const {
    const Word sign = std::make_signed_t<Word>(top_bits) >> (8 * sizeof(Word) - 1);
    return min<Word>(sign * float_sign_ + (top_bits ^ (sign & magnitude_)) + zero_, last_) * direction_ +
           flip_;
  }

  // The bits below the shift are the same in all ordered keys.
  GPUOPS_HD int shift() const { return shift_; }

  // Restores an ordered key that was shifted down by `shift()`.
  GPUOPS_HD Word shifted_up(Word shifted_down) const { return (shifted_down ^ flip_) << shift_ ^ flip_; }

  // The ordered key of every NaN. It is meaningless unless the keys are floats.
  GPUOPS_HD Word of_nan() const { return last_ ^ flip_; }

  // Whether keys with different bits may share this ordered key, as zeros, NaNs and true bytes do.
  GPUOPS_HD bool is_shared(Word ordered) const {
    return ((ordered ^ flip_) == last_) | ((ordered ^ flip_) == (magnitude_ ? zero_ : last_));
  }

  // The top bits of one of the keys that have this ordered key.
  GPUOPS_HD Word top_bits_at(Word ordered) const {
    const Word centred = (ordered ^ flip_) - zero_;
    return magnitude_ && centred >= kTopBit ? kTopBit - centred : centred;
  }

  GPUOPS_HD double value_at(Word ordered) const {
    return decode<double>(dtype_, top_bits_at(ordered) >> shift_);
  }

 private:
  static constexpr Word kTopBit = KeyOrder<Word>::kTopBit;

  DType dtype_;
  int shift_;
  Word magnitude_ = 0, float_sign_ = 0, zero_ = 0, last_ = ~Word(0), direction_ = 1, flip_ = 0;
};

// Inverting the magnitude of negative floats puts -0 just before +0, and the negative NaNs at the bottom.
// Subtracting their number then wraps them round to the top, and leaves -infinity at 0. With a constant
// dtype, the constructor costs nothing.
template <class Bits>
class ReversibleOrder {
 public:
  GPUOPS_HD explicit ReversibleOrder(DType dtype) {
    constexpr Bits kMagnitude = Bits(~Bits(0)) / 2;
    if (is_float(dtype) || is_signed_integer(dtype)) sign_ = Bits(~kMagnitude);
    if (is_float(dtype)) magnitude_ = kMagnitude, negative_nans_ = kMagnitude - infinity_bits(dtype);
  }

  GPUOPS_HD Bits operator()(Bits bits) const { return to_or_from_signed(bits) + offset(); }
  GPUOPS_HD Bits bits_of(Bits ordered) const { return to_or_from_signed(ordered - offset()); }

 private:
  static constexpr bool kMayBeFloat = sizeof(Bits) > 1;

  GPUOPS_HD Bits offset() const { return sign_ - (kMayBeFloat ? negative_nans_ : 0); }

  // Converts between a sign and magnitude, and a signed integer in the same order. It is its own inverse.
  GPUOPS_HD Bits to_or_from_signed(Bits bits) const {
    if constexpr (!kMayBeFloat) return bits;
    return bits ^ (Bits(std::make_signed_t<Bits>(bits) >> (8 * sizeof(Bits) - 1)) & magnitude_);
  }

  Bits sign_ = 0, magnitude_ = 0, negative_nans_ = 0;
};

}  // namespace gpuops
