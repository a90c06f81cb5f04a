// Finds two thresholds in a sample, between which the wanted rank almost surely lies (Floyd and Rivest).
//
// If a share f of the row comes before that rank, about f of the sample does too, give or take the standard
// deviation of a binomial. The sample's records a few deviations to either side (the *margin*) therefore
// bracket the rank, and one read of the row keeps the few *candidates* between them. That read also counts
// the records before the bracket, so a sample that has misled is always noticed.
//
// The sample is stratified: the row is divided into even strata, and each gives the element at a scrambled
// position. So sorted rows are sampled better than random ones, and periodic rows no worse.
#pragma once

#include <cmath>

#include "select/cuda/radix_select.cuh"

namespace gpuops::select {

// The ranks in a sample that bracket the `share` of its row. Either may lie outside the sample.
struct SampleRanks {
  float low, high;
  float slack;  // A threshold may be this many ranks farther out, which often saves a round of the search.

  GPUOPS_HD SampleRanks(float share, float samples, float length, float margin) {
    // The constant covers the skew of a tail that holds only a few samples.
    const float mean = share * samples, reach = margin * (rough_root(mean * (1 - share)) + 0.7f);
    low = mean - reach, high = mean + reach;
    slack = max(max(reach / 4, 1), min(tuning::kSlackInTail - mean,
                                       tuning::kMostCandidatesOfSlack * samples * rough_inverse(length)));
  }

 private:
  // The exact operations take a GPU dozens of instructions, and these take it a few.
#ifdef __CUDA_ARCH__
  __device__ static float rough_inverse(float x) { return __fdividef(1, x); }
  __device__ static float rough_root(float x) { return x * rsqrtf(x + 1e-30f); }
#else
  static float rough_inverse(float x) { return 1 / x; }
  static float rough_root(float x) { return std::sqrt(x); }
#endif
};

// Returns a number that the candidates almost never exceed. They lie around a share of the row, or if
// `is_from_start`, from the start of its order up to that share.
inline int64_t candidate_capacity(int64_t length, int64_t samples, double share, bool is_from_start) {
  const SampleRanks ranks(share, samples, length, tuning::kMargin);
  const double between = ranks.high + ranks.slack - (is_from_start ? 0 : max(ranks.low - ranks.slack, 0));
  // The slack is seldom used up, and stands in for one deviation.
  return min<double>((between + (tuning::kMargin - 1) * (std::sqrt(between) + 1)) * length / samples, length);
}

// Returns a scrambled position in one stratum of [0, size).
template <class Word>
__device__ __forceinline__ Word sampled_position(uint32_t stratum, float per_stratum, Word size) {
  uint32_t scrambled = (stratum + 1) * 0x9e3779b9;
  scrambled = (scrambled ^ scrambled >> 15) * 0x85ebca6b;
  return min(Word(Word(stratum * per_stratum) + Word((scrambled >> 8) * 0x1p-24f * per_stratum)), size - 1);
}

// These two return the thresholds. Only the `count` least records of the sample take part, since the others
// are hidden, or are NaNs that are ignored.
template <class Word>
__device__ __forceinline__ Record<Word> low_threshold(Team team, const RecordArray<Word>& sample, Word count,
                                                      SampleRanks ranks) {
  if (ranks.low < 0 || count == 0) return Bracket<Word>{}.low;
  return narrow<Word>(team, sample, {}, min(Word(ranks.low), count - 1), Word(ranks.slack)).bracket.low;
}

template <class Word>
__device__ __forceinline__ Record<Word> high_threshold(Team team, const RecordArray<Word>& sample, Word count,
                                                       SampleRanks ranks) {
  if (ranks.high >= count || count == 0) return Bracket<Word>{}.high;
  return narrow<Word>(team, sample, {}, Word(max(ranks.high, 0)), Word(ranks.slack)).bracket.high;
}

}  // namespace gpuops::select
