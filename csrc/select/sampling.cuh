// Thresholds from a sample, between which the wanted rank almost surely lies (Floyd and Rivest).
//
// If a share f of the row comes before that rank, about f of the sample does too, give or take a binomial's
// standard deviation. The sample's records a few deviations to either side bracket it, and one read of the
// row then keeps the few candidates between them. That read also counts, so a sample that misled is always
// noticed.
//
// The row is cut into even strata, and each gives a sample from a scrambled place. So sorted rows are sampled
// better than random ones, and no period fools it.
#pragma once

#include <cmath>

#include "select/narrowing.cuh"

namespace gpuops::select {

// In standard deviations.
inline float choose_margin() {
  if (prefers("select.margin.too_narrow", false)) return -tuning::kMargin;
  if (prefers("select.margin.too_wide", false)) return 1e6;
  settle_for("select.margin.safe");
  return tuning::kMargin;
}

// The ranks in a sample that bracket the `share` of its row. Either may lie outside the sample.
struct SampleRanks {
  float low, high;
  float slack;  // How much farther out a threshold may be, which often saves a round of narrowing.

  GPUOPS_HD SampleRanks(float share, float samples, float length, float margin) {
    // The constant covers the skew of a tail that holds only a few samples.
    const float mean = share * samples, reach = margin * (sqrtf(mean * (1 - share)) + 0.7f);
    low = mean - reach, high = mean + reach;
    slack = max(max(reach / 4, 1),
                min(tuning::kSlackInTail - mean, tuning::kMostCandidatesOfSlack * samples / length));
  }
};

// Room for the candidates around a share of a row, or up to it, which they almost never outgrow.
inline int64_t room_for_candidates(int64_t length, int64_t samples, double share, bool is_from_start) {
  const SampleRanks ranks(share, samples, length, tuning::kMargin);
  const double between = ranks.high + ranks.slack - (is_from_start ? 0 : max(ranks.low - ranks.slack, 0));
  // The slack is seldom used up, and stands in for one deviation.
  return min<double>((between + (tuning::kMargin - 1) * (std::sqrt(between) + 1)) * length / samples, length);
}

// A number in stratum `stratum` of `strata` even ones of [0, size).
template <class Word>
__device__ __forceinline__ Word sampled_position(uint32_t stratum, float per_stratum, Word size) {
  uint32_t scrambled = (stratum + 1) * 0x9e3779b9;
  scrambled = (scrambled ^ scrambled >> 15) * 0x85ebca6b;
  return min(Word(Word(stratum * per_stratum) + Word((scrambled >> 8) * 0x1p-24f * per_stratum)), size - 1);
}

// The thresholds among the `count` first records of a sample: the others are hidden, or NaNs that do not
// count.
template <class Word>
__device__ __forceinline__ Record<Word> low_threshold(Team team, const Stored<Word>& sample, Word count,
                                                      SampleRanks ranks) {
  if (ranks.low < 0 || count == 0) return Bracket<Word>{}.low;
  return narrow<Word>(team, sample, {}, min(Word(ranks.low), count - 1), Word(ranks.slack)).bracket.low;
}

template <class Word>
__device__ __forceinline__ Record<Word> high_threshold(Team team, const Stored<Word>& sample, Word count,
                                                       SampleRanks ranks) {
  if (ranks.high >= count || count == 0) return Bracket<Word>{}.high;
  return narrow<Word>(team, sample, {}, Word(max(ranks.high, 0)), Word(ranks.slack)).bracket.high;
}

}  // namespace gpuops::select
