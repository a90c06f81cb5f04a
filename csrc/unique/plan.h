// The survey of the keys, and the plan that follows from it.
//
// One read finds the least and the greatest key, and estimates how many keys are distinct. For the estimate,
// keys are hashed into 256 bins, and each bin keeps its greatest hash. Copies of a key change nothing, and
// the more distinct keys a bin has seen, the nearer its greatest hash is to the top of the range.
#pragma once

#include "core/hash.h"
#include "unique/keys.h"
#include "unique/tuning.h"

namespace gpuops::unique {

// The survey finds the least of each of these. It stores them inverted, so that cleared memory has seen
// nothing, and all of them merge by an atomic maximum.
enum Least { kKey, kInvertedKey, kPositionOfZero, kPositionOfNan, kLeasts };

struct Survey {
  static constexpr int kBins = 256;

  uint64_t inverted[kLeasts];
  uint32_t sketch[kBins];  // The greatest hash in each bin.
  uint32_t blocks_done;

  GPUOPS_HD uint64_t least(Least which) const { return ~inverted[which]; }
  GPUOPS_HD static float gap_to_top(uint32_t hash) { return float(~hash) + 1; }
};

// The most that the tables may hold. A limit of 0 rules its table out.
struct Limits {
  int64_t range = 0;                       // For the direct table.
  int64_t distinct = 0;                    // For the hash table.
  int64_t distinct_in_range = INT64_MAX;   // For the direct table.
  int64_t distinct_if_narrow = INT64_MAX;  // For the hash table, if the keys vary in few bits.
  uint32_t slots = 0;
};

// The tables hold each key as its *distance*: its ordered key, less the least one.
struct RankingPlan {
  int32_t is_direct, is_hashed, is_sorted;  // One of these is set. Kernels take their addresses as flags.
  uint32_t slots, distinct;  // The size of the hash table, and the number of keys that it has listed.
  int64_t range;             // The size of the direct table.
  uint64_t least;
  bool must_sort;    // Whether keys that are equal in a table might have to be told apart.
  int varying_bits;  // All ordered keys agree above these.
  int64_t first_zero, first_nan;

  GPUOPS_HD void give_up_hashing() { is_hashed = 0, is_sorted = 1; }

  // Returns the bits of the key at a distance. Zeros and NaNs have several patterns, and take that of their
  // first occurrence.
  template <class Bits>
  GPUOPS_HD Bits key_at(const TypedKeys<Bits>& keys, Register<Bits> distance) const {
    const Register<Bits> ordered = least + distance;
    if (ordered == keys.order.sign) return keys.data[first_zero];
    if (ordered == keys.kOrderedNan) return keys.data[first_nan];
    return keys.order.bits_of(ordered);
  }
};

// `gaps` is the sum of gap_to_top over the sketch. The estimate is within about 6%, and never under kBins.
GPUOPS_HD RankingPlan plan_from(const Survey& survey, float gaps, const Limits& limits, bool is_nan_alone,
                                bool must_sort) {
  RankingPlan plan{.least = survey.least(kKey),
                   .first_zero = int64_t(survey.least(kPositionOfZero)),
                   .first_nan = int64_t(survey.least(kPositionOfNan))};
  const uint64_t span = ~survey.least(kInvertedKey) - plan.least;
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
