// The inner loops of selection on the CPU. They work on places, the unsigned words that KeyOrder makes of
// keys, so that two instantiations serve all dtypes. Selection always wants the least places.
#pragma once

#include <algorithm>

#include "host/compare_all.h"
#include "host/simd.h"

namespace gpuops::select {

// Runs a copy of `loop`: through a reference, each store might change what it has captured.
template <class Loop>
void vectorised(const Loop& loop) {
  with_best_isa([&] { Loop{loop}(); });
}

// The places from `low` to `high`, both included.
template <class Word>
struct Span {
  Word low = 0, high = ~Word(0);

  // Grows to the span of what it is merged with.
  static Span none() { return {~Word(0), 0}; }

  bool has(Word place) const { return place - low <= high - low; }
  void merge(Span other) { *this = {min(low, other.low), max(high, other.high)}; }
};

// Parts a row: kept are all before `place`, and the first `kept_ties` of the `ties` that are at it.
template <class Word>
struct Cut {
  Word place;
  int64_t kept_ties, ties;
};

// The weight by which a cut keeps a number of elements. Top-p weighs them by their mass.
struct Unweighted {
  uint32_t operator()(uint64_t) const { return 1; }
};

template <class Word>
GPUOPS_COLD int count_within(const Word* places, int count, Span<Word> span) {
  Word within = 0;
  vectorised([=, &within] {
    Word sum = 0;
    for (int i = 0; i < count; ++i) sum += span.has(places[i]);
    within = sum;
  });
  return within;
}

template <class Word>
GPUOPS_COLD Span<Word> span_of(const Word* places, int count) {
  Span<Word> span;
  vectorised([=, &span] {
    Word low = ~Word(0), high = 0;
    for (int i = 0; i < count; ++i) low = min(low, places[i]), high = max(high, places[i]);
    span = {low, high};
  });
  return span;
}

enum class Trend { kInOrder, kStrictlyReversed, kMixed };

// Sorted rows are common, and comparison sorts are quick on them.
template <class Word>
GPUOPS_COLD Trend trend_of(const Word* places, int64_t count) {
  int64_t descents = 0;
  vectorised([=, &descents] {
    int64_t sum = 0;
    for (int64_t i = 1; i < count; ++i) sum += places[i] < places[i - 1];
    descents = sum;
  });
  return descents == 0 ? Trend::kInOrder : descents == count - 1 ? Trend::kStrictlyReversed : Trend::kMixed;
}

// Calls `take(slot, i)` for the places within a span, with slots from 0 up, and returns their number. To
// save a branch it is called for others too, with the next free slot.
template <class Word, class Take>
GPUOPS_COLD int filter(const Word* places, int count, Span<Word> span, Take take) {
  constexpr int kChunk = 32;
  int taken = 0;
  vectorised([=, &taken] {
    int64_t slot = 0, i = 0;
    const auto offer = [&](int64_t at) {
      const bool is_within = span.has(places[at]);
      take(slot, at);
      slot += is_within;
    };
    for (; i + kChunk <= count; i += kChunk) {
      Word within = 0;
#pragma GCC unroll 1  // Unrolled, it would not be vectorised.
      for (int j = 0; j < kChunk; ++j) within += span.has(places[i + j]);
      if (within == 0) continue;
#pragma GCC unroll 8
      for (int j = 0; j < kChunk; ++j) offer(i + j);
    }
    for (; i < count; ++i) offer(i);
    taken = slot;
  });
  return taken;
}

// Moves the places within a span to the front, and returns their number.
template <class Word>
int keep_within(Word* places, int count, Span<Word> span) {
  return filter(places, count, span, [places](int64_t slot, int64_t i) { places[slot] = places[i]; });
}

// A place that is likely to leave few others on the side of `rank`.
template <class Word>
Word pivot_for(const Word* places, int count, int rank) {
  constexpr int kSamples = 16;
  Word samples[kSamples];
  uint8_t order[kSamples];
  if (count <= kSamples) {
    std::copy_n(places, count, samples);
    order_by_comparing(samples, count, order);
    return samples[order[rank]];
  }
  for (int i = 0; i < kSamples; ++i) samples[i] = places[(2 * i + 1) * count / (2 * kSamples)];
  order_by_comparing(samples, kSamples, order);
  const int nearest = rank * kSamples / count;
  // If the samples rise or fall, the row probably does too, and then its element at `rank` is the cut itself.
  // The clamp keeps a wrong guess from making a poor pivot.
  const auto has_ends = [&](int first, int middle, int last) {
    return (order[0] == first) & (order[kSamples / 2] == middle) & (order[kSamples - 1] == last);
  };
  const bool rises = has_ends(0, kSamples / 2, kSamples - 1);
  if (rises | has_ends(kSamples - 1, kSamples / 2 - 1, 0)) {
    return std::clamp(places[rises ? rank : count - 1 - rank],
                      nearest > 0 ? samples[order[nearest - 1]] : Word(0),
                      nearest + 1 < kSamples ? samples[order[nearest + 1]] : ~Word(0));
  }
  return samples[order[nearest + (2 * rank < count ? 1 : -1)]];
}

// The cut that keeps the shortest start whose weight reaches `target`, which is from 1 to the weight of all.
// It is a quickselect that weighs one side first, and then moves only the side it needs. It spoils `places`.
template <class Word, class Weigh>
Cut<Word> cut_among(Word* places, int count, uint64_t target, const Weigh& weigh) {
  constexpr bool kCounts = std::is_same_v<Weigh, Unweighted>;
  for (;;) {
    const Word pivot = pivot_for(places, count, kCounts ? target - 1 : count / 2);
    uint64_t before = 0;
    if constexpr (kCounts) {
      before = count - count_within<Word>(places, count, {.low = pivot});
    } else {
      for (int i = 0; i < count; ++i) before += places[i] < pivot ? weigh(places[i]) : 0;
    }
    if (target <= before) {
      count = keep_within<Word>(places, count, {.high = pivot - 1});
      continue;
    }
    target -= before;
    const int64_t ties = count_within<Word>(places, count, {pivot, pivot});
    const uint64_t each = weigh(pivot);
    if (target <= ties * each) return {pivot, int64_t(ceil_div(target, each)), ties};
    target -= ties * each;
    count = keep_within<Word>(places, count, {.low = pivot + 1});
  }
}

}  // namespace gpuops::select
