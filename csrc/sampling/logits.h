// Intervals of logits, and two ways to divide one into bins. Bins count from the greatest logit down.
//
// The loops over a row compare logits as floats, which takes one instruction and ties -0 with +0. They write
// "x is greater" as !(x <= bound), which is also true of a NaN.
#pragma once

#include "core/bits.h"
#include "core/key_order.h"
#include "core/range.h"

namespace gpuops::sampling {

// The type in which logits of type T are compared and weighed.
template <class T>
using LogitOf = std::conditional_t<sizeof(T) == 8, double, float>;

template <class Logit>
constexpr Logit kInfinity = std::numeric_limits<Logit>::infinity();

template <class T>
constexpr DType kDTypeOf = std::is_same_v<T, Float16>    ? DType::kFloat16
                           : std::is_same_v<T, BFloat16> ? DType::kBFloat16
                           : std::is_same_v<T, float>    ? DType::kFloat32
                                                         : DType::kFloat64;

// A token that is dropped gets this logit.
template <class T>
GPUOPS_HD T minus_infinity() {
  return bit_cast<T>(Unsigned<sizeof(T)>(infinity_bits(kDTypeOf<T>) | uint64_t(1) << (8 * sizeof(T) - 1)));
}

// Ordered keys number the logits from the greatest down, with no gaps.
template <class Logit>
struct Keys {
  using Key = Unsigned<sizeof(Logit)>;

  GPUOPS_HD static Key of(Logit logit) { return order()(bit_cast<Key>(logit)); }
  GPUOPS_HD static Logit logit_at(Key key) { return bit_cast<Logit>(order().bits_of(key)); }
  GPUOPS_HD static KeyOrder<Key> order() { return {kDTypeOf<Logit>, true}; }
};

// These two return the neighbours of a logit that is not NaN. Neither may step past an infinity.
template <class Logit>
GPUOPS_HD Logit next_above(Logit logit) {
  return Keys<Logit>::logit_at(Keys<Logit>::of(logit) - 1);
}

template <class Logit>
GPUOPS_HD Logit next_below(Logit logit) {
  return Keys<Logit>::logit_at(Keys<Logit>::of(logit) + 1);
}

// The logits from `low` to `high`, both included. By default it is empty.
template <class Logit>
struct Interval {
  Logit low = kInfinity<Logit>, high = -kInfinity<Logit>;

  GPUOPS_HD bool holds(Logit logit) const { return (logit >= low) & (logit <= high); }
  GPUOPS_HD bool is_one_value() const { return low == high; }

  // A `high` that is NaN stays so.
  GPUOPS_HD Interval operator+(Interval other) const {
    return {min(low, other.low), high < other.high || other.high != other.high ? other.high : high};
  }
};

// Bins of equal width. The masses within one differ by so little that its count gives its mass to a percent.
// Rounding may put a logit into a bin whose interval just misses it, so these bins serve only for guesses.
template <class Logit>
class EvenBins {
 public:
  static constexpr bool kAreEven = true;

  // The last bin also takes all that lies more than `reach` below the top of the range.
  GPUOPS_HD EvenBins(Interval<Logit> range, Logit reach, int count)
      : range_(range), last_(count - 1), per_unit_(last_ / min(range.high - range.low, reach)) {}

  // The bins are of no use if the range is infinite, or so narrow that their width underflows.
  GPUOPS_HD bool are_usable() const {
    return is_finite(range_.high) && per_unit_ > 0 && is_finite(per_unit_);
  }

  // Adding kWhole rounds to an integer, which lands in the low bits.
  GPUOPS_HD uint32_t index(Logit logit) const {
    constexpr Logit kWhole = uint64_t(1) << (std::numeric_limits<Logit>::digits - 1);
    const Logit rounded = (range_.high - logit) * per_unit_ + kWhole;
    return uint16_t(bit_cast<Unsigned<sizeof(Logit)>>(min(rounded, kWhole + last_)));
  }

  GPUOPS_HD Logit typical(int bin) const { return at(bin); }

  GPUOPS_HD Interval<Logit> interval(int first, int last) const {
    return {last == last_ ? range_.low : at(last + Logit(0.5)), at(first - Logit(0.5))};
  }

 private:
  GPUOPS_HD Logit at(Logit bin) const {
    return clamp(range_.high - bin * (1 / per_unit_), range_.low, range_.high);
  }

  Interval<Logit> range_;
  int last_;
  Logit per_unit_;
};

// Bins that each span the same number of ordered keys, as the digits of a radix select do. They are exact,
// and always part the two ends of a range.
template <class Logit>
class KeyBins {
  using Key = typename Keys<Logit>::Key;

 public:
  static constexpr bool kAreEven = false;

  // Returns how far offsets of up to `span` are shifted to fall into `count` bins, which are a power of two.
  GPUOPS_HD static int shift_for(Key span, int count) {
    return max(bit_width(uint64_t(span)) - bit_width(uint64_t(count - 1)), 0);
  }

  GPUOPS_HD KeyBins(Interval<Logit> range, int count)
      : first_(Keys<Logit>::of(range.high)),
        span_(Keys<Logit>::of(range.low) - first_),
        shift_(shift_for(span_, count)) {}

  GPUOPS_HD uint32_t index(Logit logit) const { return (Keys<Logit>::of(logit) - first_) >> shift_; }

  // This is the least logit of the bin, since estimates from a greater one could overflow.
  GPUOPS_HD Logit typical(int bin) const { return interval(bin, bin).low; }

  GPUOPS_HD Interval<Logit> interval(int first, int last) const {
    return {at((Key(last + 1) << shift_) - 1), at(Key(first) << shift_)};
  }

 private:
  GPUOPS_HD Logit at(Key offset) const { return Keys<Logit>::logit_at(first_ + min(offset, span_)); }

  Key first_, span_;
  int shift_;
};

}  // namespace gpuops::sampling
