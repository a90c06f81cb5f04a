// What one read of the keys tells, and the method that follows from it.
#pragma once

#include "core/hash.h"
#include "core/key_order.h"
#include "unique/tuning.h"

namespace gpuops::unique {

struct Keys {
  const void* data;
  DType dtype;
  int64_t length;
  bool equal_nan = true;
};

// The same, for a kernel. A key's place is an unsigned integer that sorts as it does.
template <class Bits>
struct KeysOf {
  using Word = Register<Bits>;
  static constexpr Word kPlaceOfNan = KeyOrder<Bits>::kAllBits;

  const Bits* data;
  int64_t length;
  KeyOrder<Bits> order;
  bool is_nan_alone;

  template <class Source>
  explicit KeysOf(const Source& keys)
      : data(static_cast<const Bits*>(keys.data)),
        length(keys.length),
        order(keys.dtype, false),
        is_nan_alone(!keys.equal_nan && is_float(keys.dtype)) {}

  GPUOPS_HD Word place(int64_t position) const { return order(data[position]); }
  GPUOPS_HD bool stands_alone(Word place) const { return is_nan_alone && place == kPlaceOfNan; }

  // Whether their places do, or they are NaNs that stand alone.
  GPUOPS_HD bool differ(Word a, Word b) const {
    const Word of_a = a & ~order.sign, of_b = b & ~order.sign;
    const bool are_nans = (of_a > order.infinity) & (of_b > order.infinity);
    return are_nans & is_nan_alone | !are_nans & (a != b) & ((of_a | of_b) != 0);
  }

  // Whether keys differ exactly if their bits do.
  GPUOPS_HD bool are_plain_integers() const { return order.infinity == order.kAllBits; }
};

// Narrower keys always fit a direct table.
template <class F>
void visit_hashed(const Keys& keys, F f) {
  width_of(keys.dtype) == 8 ? f(KeysOf<uint64_t>(keys)) : f(KeysOf<uint32_t>(keys));
}

GPUOPS_HD int bit_width(uint64_t word) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(word);
#else
  return word ? 64 - __builtin_clzll(word) : 0;
#endif
}

// The least of each of these, inverted: so 0 is neutral, and all merge by their maximum.
enum Least { kPlace, kInvertedPlace, kPositionOfZero, kPositionOfNan, kLeasts };

struct Survey {
  static constexpr int kBins = 256;

  uint64_t inverted[kLeasts];
  // The greatest hash in each bin. The more distinct keys a bin has seen, the nearer that is to the top.
  uint32_t sketch[kBins];
  uint32_t blocks_done;

  GPUOPS_HD uint64_t least(Least which) const { return ~inverted[which]; }
  GPUOPS_HD static float gap_to_top(uint32_t hash) { return float(~hash) + 1; }
};

// The most that the tables may hold. 0 rules one out.
struct Limits {
  int64_t range, distinct;
  int64_t distinct_in_range = INT64_MAX;
  int64_t distinct_if_narrow = INT64_MAX;  // For the hash table, if the keys vary in few bits.
  uint32_t slots;
};

struct Plan {
  int32_t is_direct, is_hashed, is_sorted;
  uint32_t slots, distinct;  // Of the hash table.
  int64_t range;             // Of the direct table.
  uint64_t least;
  bool must_sort;
  int varying_bits;  // All places agree above these.
  int64_t first_zero, first_nan;

  GPUOPS_HD void give_up_hashing() { is_hashed = 0, is_sorted = 1; }
  GPUOPS_HD uint32_t first_slot(uint32_t hash) const { return uint64_t(hash) * slots >> 32; }
  GPUOPS_HD uint32_t next_slot(uint32_t slot) const { return slot + 1 < slots ? slot + 1 : 0; }

  // Undoes KeyOrder. Zeros and NaNs have several patterns, and take that of their first occurrence.
  template <class Bits>
  GPUOPS_HD Bits key_at(const KeysOf<Bits>& keys, Register<Bits> distance) const {
    const Register<Bits> place = least + distance, sign = keys.order.sign;
    if (place == sign) return keys.data[first_zero];
    if (place == keys.kPlaceOfNan) return keys.data[first_nan];
    return place < sign ? sign | (sign - place) : (place - sign) ^ keys.order.flip;
  }
};

// `gaps` is the sum of gap_to_top over the sketch. The estimate is within about 6%, and never under kBins.
GPUOPS_HD Plan make_plan(const Survey& survey, float gaps, const Limits& limits, bool is_nan_alone,
                         bool must_sort) {
  Plan plan{.least = survey.least(kPlace),
            .first_zero = int64_t(survey.least(kPositionOfZero)),
            .first_nan = int64_t(survey.least(kPositionOfNan))};
  const uint64_t span = ~survey.least(kInvertedPlace) - plan.least;
  plan.varying_bits = bit_width(plan.least ^ (plan.least + span));
  const float estimate = 0x1p32f * Survey::kBins * Survey::kBins / gaps;
  must_sort |= is_nan_alone && plan.first_nan >= 0;
  plan.must_sort = must_sort;
  const bool sorts_sooner =
      plan.varying_bits <= tuning::kMostNarrowBits && estimate > limits.distinct_if_narrow;
  if (!must_sort && span < uint64_t(limits.range) && estimate <= limits.distinct_in_range) {
    plan.is_direct = 1, plan.range = span + 1;
  } else if (!must_sort && !sorts_sooner && estimate <= limits.distinct) {
    plan.is_hashed = 1, plan.slots = min(tuning::slots_for(estimate), limits.slots), plan.distinct = 1;
  } else {
    plan.is_sorted = 1;
  }
  return plan;
}

}  // namespace gpuops::unique
