// The inner loops of selection on the CPU.
//
// They work on *keys*: the unsigned words that KeyOrder makes of the elements. Two instantiations, for 32 and
// 64 bits, therefore serve all dtypes. A descending order inverts the keys, so selection always wants the
// least of them.
#pragma once

#include <algorithm>

#include "host/compare_all.h"
#include "host/simd.h"

namespace gpuops::select {

// Runs a copy of `loop`. Through a reference, the compiler would have to assume that each store changes what
// the loop has captured, and could not vectorise it.
template <class Loop>
void vectorised(const Loop& loop) {
  with_best_isa([&] { Loop{loop}(); });
}

// The keys from `low` to `high`, both included.
template <class Word>
struct KeyRange {
  Word low = 0, high = ~Word(0);

  // Returns the empty range, into which others can be merged.
  static KeyRange none() { return {~Word(0), 0}; }

  bool holds(Word key) const { return key - low <= high - low; }
  void merge(KeyRange other) { *this = {min(low, other.low), max(high, other.high)}; }
};

// The point at which the order of a row divides into what is kept and what is dropped. All keys below `key`
// are kept. Of the `ties` keys that equal it, the first `kept_ties` are.
template <class Word>
struct Cutoff {
  Word key;
  int64_t kept_ties, ties;
};

template <class Word>
GPUOPS_COLD int count_within(const Word* keys, int count, KeyRange<Word> range) {
  Word within = 0;
  vectorised([=, &within] {
    Word sum = 0;
    for (int i = 0; i < count; ++i) sum += range.holds(keys[i]);
    within = sum;
  });
  return within;
}

template <class Word>
GPUOPS_COLD KeyRange<Word> range_of(const Word* keys, int count) {
  KeyRange<Word> range;
  vectorised([=, &range] {
    Word low = ~Word(0), high = 0;
    for (int i = 0; i < count; ++i) low = min(low, keys[i]), high = max(high, keys[i]);
    range = {low, high};
  });
  return range;
}

enum class Trend { kInOrder, kStrictlyReversed, kMixed };

// Sorted rows are common, and the comparison sorts that we compete with are quick on them.
template <class Word>
GPUOPS_COLD Trend trend_of(const Word* keys, int64_t count) {
  int64_t descents = 0;
  vectorised([=, &descents] {
    int64_t sum = 0;
    for (int64_t i = 1; i < count; ++i) sum += keys[i] < keys[i - 1];
    descents = sum;
  });
  return descents == 0 ? Trend::kInOrder : descents == count - 1 ? Trend::kStrictlyReversed : Trend::kMixed;
}

// Calls `take(slot, i)` for the keys within a range, with slots from 0 up, and returns their number. To save
// a branch, it also calls `take` for other keys, with the next free slot, which a later call overwrites.
template <class Word, class Take>
GPUOPS_COLD int filter(const Word* keys, int count, KeyRange<Word> range, Take take) {
  constexpr int kChunk = 32;
  int taken = 0;
  vectorised([=, &taken] {
    int64_t slot = 0, i = 0;
    const auto offer = [&](int64_t at) {
      const bool is_within = range.holds(keys[at]);
      take(slot, at);
      slot += is_within;
    };
    for (; i + kChunk <= count; i += kChunk) {
      Word within = 0;
#pragma GCC unroll 1  // GCC would not vectorise this loop once it had unrolled it.
      for (int j = 0; j < kChunk; ++j) within += range.holds(keys[i + j]);
      if (within == 0) continue;
#pragma GCC unroll 8
      for (int j = 0; j < kChunk; ++j) offer(i + j);
    }
    for (; i < count; ++i) offer(i);
    taken = slot;
  });
  return taken;
}

// Moves the keys within a range to the front, and returns their number.
template <class Word>
int keep_within(Word* keys, int count, KeyRange<Word> range) {
  return filter(keys, count, range, [keys](int64_t slot, int64_t i) { keys[slot] = keys[i]; });
}

// Returns a pivot that is likely to leave few keys on the side where `rank` lies.
template <class Word>
Word pivot_for(const Word* keys, int count, int rank) {
  constexpr int kSamples = 16;
  Word samples[kSamples];
  uint8_t order[kSamples];
  if (count <= kSamples) {
    std::copy_n(keys, count, samples);
    order_by_comparing(samples, count, order);
    return samples[order[rank]];
  }
  for (int i = 0; i < kSamples; ++i) samples[i] = keys[(2 * i + 1) * count / (2 * kSamples)];
  order_by_comparing(samples, kSamples, order);
  const int nearest = rank * kSamples / count;
  // If the samples rise or fall, the row probably does too, and then its key at `rank` is the cutoff itself.
  // The clamp keeps a wrong guess from making a poor pivot.
  const auto has_ends = [&](int first, int middle, int last) {
    return (order[0] == first) & (order[kSamples / 2] == middle) & (order[kSamples - 1] == last);
  };
  const bool rises = has_ends(0, kSamples / 2, kSamples - 1);
  if (rises | has_ends(kSamples - 1, kSamples / 2 - 1, 0)) {
    return std::clamp(keys[rises ? rank : count - 1 - rank],
                      nearest > 0 ? samples[order[nearest - 1]] : Word(0),
                      nearest + 1 < kSamples ? samples[order[nearest + 1]] : ~Word(0));
  }
  return samples[order[nearest + (2 * rank < count ? 1 : -1)]];
}

// Returns the cutoff that keeps the `kept` least keys, from 1 to all. Each round counts the keys below a
// pivot, and then moves only the side that it needs. The array is overwritten.
template <class Word>
Cutoff<Word> quickselect(Word* keys, int count, int64_t kept) {
  for (;;) {
    const Word pivot = pivot_for(keys, count, kept - 1);
    const int before = count - count_within<Word>(keys, count, {.low = pivot});
    if (kept <= before) {
      count = keep_within<Word>(keys, count, {.high = pivot - 1});
      continue;
    }
    kept -= before;
    const int ties = count_within<Word>(keys, count, {pivot, pivot});
    if (kept <= ties) return {pivot, kept, ties};
    kept -= ties;
    count = keep_within<Word>(keys, count, {.low = pivot + 1});
  }
}

}  // namespace gpuops::select
