// Finds the logit at which a row's running weight, from the greatest logit down, reaches a target. For top-k
// each token weighs 1, and for top-p it weighs its softmax mass. Nothing is sorted.
//
// A round of the search reads the row twice:
//
// 1. The *guess* counts the logits into bins. Counts are far cheaper to add than masses, and a count times
//    the mass at the middle of its bin is close to the truth. They point to a *window* of a few bins.
// 2. The *survey* sums the exact weights above the window and within it, and gathers the logits within it.
//
// Nearly always the target lies in the window, and an exact search among the gathered *candidates* finishes.
// If the guess was wrong, or the window too full, another round follows on a narrower range. So a guess
// decides only the time, which depends neither on p nor on how flat the logits are.
//
// The reads belong to a `Row`, which cpu/row.h and cuda/row.cuh each define.
#pragma once

#include "sampling/mass.h"

namespace gpuops::sampling {

// The tokens above `logit` are kept, and so are the first `kept_ties` of the `ties` that equal it. By default
// all are kept. A token of -inf counts as absent throughout, since dropping it changes nothing.
template <class Logit>
struct Boundary {
  Logit logit = -kInfinity<Logit>;
  int64_t kept_ties = 0, ties = 0;
};

// The tokens that equal `logit` weigh `weight` together, and the target takes `taken` of that. A weight of 0
// says that the target lies `taken` beyond all that was searched.
template <class Logit>
struct Crossing {
  Logit logit;
  uint64_t taken, weight;
};

// The exact sums of a survey. Those of the parts of a row add up.
template <class Logit>
struct alignas(kVectorBytes) Survey {
  static constexpr uint32_t kMostCounted = 1 << 20;

  uint64_t above = 0, within = 0;
  uint64_t total = 0;       // A search by count does without this.
  Interval<Logit> extent;   // The least and the greatest logit within the window.
  uint32_t candidates = 0;  // The number of those logits. It is exact only below kMostCounted.

  GPUOPS_HD Survey operator+(const Survey& other) const {
    return {above + other.above, within + other.within, total + other.total, extent + other.extent,
            min(candidates + other.candidates, kMostCounted)};
  }
};

// A *quota* says what a search looks for. It weighs a logit, and finds the target from the total weight of
// the logits above its `floor()`. It also says what is kept if those do not reach the target.
template <class Logit>
struct CountQuota {
  static constexpr bool kCounts = true;
  // Masks often push logits down by 1e9 or more, and bins stretched that far would tell no others apart.
  static constexpr Logit kReach = 32;

  int64_t k;

  GPUOPS_HD uint32_t operator()(Logit) const { return 1; }
  GPUOPS_HD Logit floor() const { return -kInfinity<Logit>; }
  GPUOPS_HD uint64_t target(uint64_t) const { return k; }
  GPUOPS_HD Boundary<Logit> beyond(uint64_t) const { return {}; }
};

// Returns how many tokens of the weight `each` it takes to reach `weight`. Most often one saves the division.
GPUOPS_HD int64_t tokens_for(uint64_t weight, uint64_t each) {
  return weight <= each ? 1 : ceil_div(weight, each);
}

template <class Logit>
struct MassQuota : Mass<Logit> {
  static constexpr bool kCounts = false;
  static constexpr Logit kReach = kInfinity<Logit>;

  double p;
  Boundary<Logit> of_top_k;

  GPUOPS_HD Logit floor() const { return of_top_k.logit; }

  GPUOPS_HD uint64_t target(uint64_t total) const {
    return weight_reaching(p, total + of_top_k.kept_ties * (*this)(floor()));
  }

  GPUOPS_HD Boundary<Logit> beyond(uint64_t missing) const {
    return {floor(), tokens_for(missing, (*this)(floor())), of_top_k.ties};
  }
};

template <class Logit, class Quota>
GPUOPS_HD Boundary<Logit> boundary_at(Crossing<Logit> crossing, const Quota& quota) {
  if (crossing.weight == 0) return quota.beyond(crossing.taken);
  const uint64_t each = quota(crossing.logit);
  return {crossing.logit, tokens_for(crossing.taken, each), tokens_for(crossing.weight, each)};
}

// Even bins guess better. Bins of keys take over after this many rounds, and end any search in a few more.
constexpr int kRoundsOfEvenBins = 2;

// `range` holds the crossing, if there is one, and the logits above it weigh `before`. Sets `has_all_kept` if
// the row's candidates then include every logit from the crossing up.
template <class Row, class Quota, class Logit>
GPUOPS_HD Crossing<Logit> search(Row& row, Interval<Logit> range, const Quota& quota, bool& has_all_kept,
                                 uint64_t before = 0) {
  uint64_t target = 0, through = 0;  // The running weight is `before` and `through` at the ends.
  for (int round = 0;; ++round) {
    // The weights that a guess adds up are estimates, so it aims at the same share of their total.
    const auto aim = [&](uint64_t total) {
      if (round == 0 || Quota::kCounts) return min(quota.target(total) - before, total);
      return weight_reaching((double(target - before) - 0.5) / double(through - before), total);
    };
    Interval<Logit> window = range;
    if (!range.is_one_value() && row.repays_a_guess()) {
      const EvenBins<Logit> even(range, Quota::kReach, row.bins());
      window = round < kRoundsOfEvenBins && even.are_usable()
                   ? row.guess(range, even, quota, aim, round == 0)
                   : row.guess(range, KeyBins<Logit>(range, row.bins()), quota, aim, round == 0);
    }

    const Survey<Logit> survey = row.survey(window, quota);
    if (round == 0) target = quota.target(through = survey.total);
    if (!Quota::kCounts && target > survey.total) return {quota.floor(), target - survey.total, 0};
    if (target <= survey.above) {
      range.low = next_above(window.high), through = survey.above;
    } else if (target > survey.above + survey.within) {
      if (window.low == range.low) return {};  // Fewer than k logits are above -inf.
      range.high = next_below(window.low), before = survey.above + survey.within;
    } else {
      range = survey.extent, before = survey.above, through = before + survey.within;
      if (range.is_one_value()) return {range.low, target - before, survey.within};
      if (int(survey.candidates) <= row.capacity()) {
        row.join_candidates();
        has_all_kept = before == 0;
        return row.search_candidates(range, quota, [&](uint64_t) { return target - before; });
      }
    }
  }
}

}  // namespace gpuops::sampling
