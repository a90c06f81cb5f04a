// Turns `element <op> constant` into a test of the element's bits, on the host or on the device.
#pragma once

#include <cmath>

#include "compact/api.h"
#include "core/key_order.h"

namespace gpuops::compact {

// Read as unsigned integers, the floats of each sign are in order. So as the bits rise from 0, the answer of
// any comparison flips at most four times. Bytes are always integers, and for them it flips at most twice. A
// test is therefore a list of flips, and one kernel serves every relation and every dtype of a width.
template <class Bits>
struct Comparison {
  static constexpr int kFlips = sizeof(Bits) == 1 ? 2 : 4;

  Bits flips_above[kFlips];  // A flip that is not needed has all bits set.
  Bits tested;               // The other bits count as 0.
  uint32_t is_zero_kept;

  GPUOPS_HD bool operator()(Bits bits) const {
    bool is_kept = is_zero_kept;
    for (const Bits flip : flips_above) is_kept ^= Bits(bits & tested) > flip;
    return is_kept;
  }

  // Tests four bytes at once. The top bit of each byte of the result says whether that byte passes.
  GPUOPS_HD uint32_t of_bytes(uint32_t word) const {
    constexpr uint32_t kOnes = 0x01010101, kTopBits = 0x80 * kOnes;
    uint32_t passing = is_zero_kept ? kTopBits : 0;
    word &= tested * kOnes;
    for (const uint32_t flip : flips_above) {
      // Each top bit is the carry out of byte + ~flip.
      const uint32_t other = (255 - flip) * kOnes, low_sum = (word & ~kTopBits) + (other & ~kTopBits);
      passing ^= (word & other) | (low_sum & (word | other));
    }
    return passing & kTopBits;
  }
};

// An element's level is an integer that rises with it: an integer's value, or a float's bits with their sign.
using Level = __int128;

// The levels [begin, end).
struct Levels {
  Level begin, end;
};

// A relation on elements of one dtype. It becomes a Comparison once the constant is known.
template <class Bits>
class Condition {
 public:
  Condition(DType dtype, Relation relation) : dtype_(dtype), relation_(relation) {
    const Level infinity = KeyOrder<Bits>(dtype, false).infinity;
    all_ = is_float(dtype)            ? Levels{-infinity, infinity + 1}
           : is_signed_integer(dtype) ? Levels{-kPatterns / 2, kPatterns / 2}
                                      : Levels{0, dtype == DType::kBool ? 2 : kPatterns};
  }

  GPUOPS_HD Comparison<Bits> against(Constant constant) const {
    if (relation_ >= Relation::kAnyBits) return bit_test(read_as<Level>(constant.dtype, constant.data, 0));
    const double value = read_as<double>(constant.dtype, constant.data, 0);
    if (value != value) return keeping({});
    const Levels equal =
        is_float(dtype_) ? floats_equal_to(constant, value) : integers_equal_to(constant, value);
    switch (relation_) {
      case Relation::kLess:
        return keeping({all_.begin, equal.begin});
      case Relation::kAtMost:
        return keeping({all_.begin, equal.end});
      case Relation::kGreater:
        return keeping({equal.end, all_.end});
      case Relation::kAtLeast:
        return keeping({equal.begin, all_.end});
      default:
        return keeping(equal);
    }
  }

 private:
  static constexpr Level kPatterns = Level(1) << 8 * sizeof(Bits);

  // If no level equals the constant, these two give the empty range between the lesser levels and the
  // greater.
  GPUOPS_HD Levels integers_equal_to(Constant constant, double value) const {
    const double bounded = clamp(value, -0x1p65, 0x1p65);
    const Level exact = is_float(constant.dtype) ? 0 : read_as<Level>(constant.dtype, constant.data, 0);
    const Levels equal = is_float(constant.dtype)
                             ? Levels{Level(std::ceil(bounded)), Level(std::floor(bounded)) + 1}
                             : Levels{exact, exact + 1};
    return {clamp(equal.begin, all_.begin, all_.end), clamp(equal.end, all_.begin, all_.end)};
  }

  // As in torch, the constant is rounded to the elements' precision, so that 0.1 equals 0.1. But a finite one
  // never equals an infinity.
  GPUOPS_HD Levels floats_equal_to(Constant constant, double value) const {
    const float single = read_as<float>(constant.dtype, constant.data, 0);
    const Bits bits = dtype_ == DType::kFloat16    ? Float16(single).bits
                      : dtype_ == DType::kBFloat16 ? BFloat16(single).bits
                      : dtype_ == DType::kFloat32  ? bit_cast<uint32_t>(single)
                                                   : bit_cast<uint64_t>(value);
    const Level level = bits < kPatterns / 2 ? Level(bits) : kPatterns / 2 - bits;
    const bool is_finite = value - value == 0;
    return {level + (is_finite && level == all_.begin), level + !(is_finite && level == all_.end - 1)};
  }

  GPUOPS_HD Comparison<Bits> keeping(Levels levels) const {
    Comparison<Bits> comparison =
        keeping_none(relation_ == Relation::kUnequal);  // `ne` keeps all that `eq` does not.
    int flips = 0;
    const auto keep_patterns = [&](Level begin, Level end) {
      if (begin >= end) return;
      begin == 0 ? comparison.is_zero_kept ^= 1 : comparison.flips_above[flips++] = begin - 1;
      if (end < kPatterns) comparison.flips_above[flips++] = end - 1;
    };
    const auto [begin, end] = levels;
    keep_patterns(max(begin, 0), dtype_ == DType::kBool && begin < 2 && end == 2 ? kPatterns : end);
    is_float(dtype_) ? keep_patterns(kPatterns / 2 + 1 - min(end, 1), kPatterns / 2 + 1 - begin)
                     : keep_patterns(kPatterns + begin, kPatterns + min(end, 0));
    return comparison;
  }

  // A negative element has every bit set beyond its width.
  GPUOPS_HD Comparison<Bits> bit_test(Level mask) const {
    Comparison<Bits> comparison = keeping_none(relation_ == Relation::kNoBits);
    const bool tests_sign = is_signed_integer(dtype_) && mask >> 8 * sizeof(Bits) != 0;
    comparison.tested = dtype_ == DType::kBool ? -(mask & 1) : tests_sign ? mask | kPatterns / 2 : mask;
    comparison.flips_above[0] = 0;
    return comparison;
  }

  GPUOPS_HD static Comparison<Bits> keeping_none(bool is_inverted) {
    Comparison<Bits> comparison{.tested = Bits(-1), .is_zero_kept = is_inverted};
    for (Bits& flip : comparison.flips_above) flip = Bits(-1);
    return comparison;
  }

  DType dtype_;
  Relation relation_;
  Levels all_;
};

}  // namespace gpuops::compact
