// Finds the cutoff of a row of any length on the CPU, in a few reads and with little memory: a radix select.
//
// The first read finds the range of the keys. Each further read counts the keys of that range into even bins,
// and the bin that holds the cutoff becomes the next range. Once the range has few enough keys, they are
// gathered, and a quickselect finishes.
#pragma once

#include <atomic>
#include <optional>

#include "select/cpu/row.h"

namespace gpuops::select {

// The range and the number of some of a row's keys.
template <class Word>
struct KeyCensus {
  KeyRange<Word> range = KeyRange<Word>::none();
  int64_t count = 0;

  void add(const Word* keys, int size) { *this += {range_of(keys, size), size}; }

  void operator+=(const KeyCensus& other) {
    range.merge(other.range);
    count += other.count;
  }
};

// Takes the census of the row's keys that lie within `range`.
template <class Word>
KeyCensus<Word> census_of(const Row<Word>& row, KeyRange<Word> range = {}) {
  const bool is_all = range.high - range.low == ~Word(0);
  return row.template reduce<KeyCensus<Word>>([&](KeyCensus<Word>& census, Word* keys, int count) {
    census.add(keys, is_all ? count : keep_within(keys, count, range));
  });
}

template <class Word>
struct Bins {
  static constexpr int kCount = 1 << kBinBits;

  KeyCensus<Word> seen;  // This describes the keys in all the bins.
  // Neighbours often share a bin. They take turns at its two counters, so as not to wait for each other.
  int64_t counters[kCount][2]{};

  int64_t count(int bin) const { return counters[bin][0] + counters[bin][1]; }

  void operator+=(const Bins& other) {
    seen += other.seen;
    for (int bin = 0; bin < kCount; ++bin) counters[bin][0] += other.count(bin);
  }
};

// Narrows `census` to the bin that holds the last of its `kept` least keys, and subtracts the keys of the
// earlier bins from `kept`.
template <class Word>
void narrow(const Row<Word>& row, KeyCensus<Word>& census, int64_t& kept) {
  const KeyRange<Word> range = census.range;
  const int shift = max(int(std::bit_width(range.high - range.low)) - kBinBits, 0);
  const auto bins = row.template reduce<Bins<Word>>([&](Bins<Word>& own, Word* keys, int count) {
    if (count_within(keys, count, range) < count) count = keep_within(keys, count, range);
    if (count == 0) return;
    const auto bin_of = [low = range.low, shift](Word key) { return (key - low) >> shift; };
    const KeyRange<Word> seen = range_of(keys, count);
    own.seen += {seen, count};
    if (bin_of(seen.low) == bin_of(seen.high)) return void(own.counters[bin_of(seen.low)][0] += count);
    vectorised([=, &own] {
#pragma GCC unroll 2
      for (int i = 0; i < count; ++i) ++own.counters[bin_of(keys[i])][i & 1];
    });
  });
  int bin = 0;
  for (; kept > bins.count(bin); ++bin) kept -= bins.count(bin);
  const Word low = range.low + (Word(bin) << shift);
  const Word high = low + min((Word(1) << shift) - 1, bins.seen.range.high - low);
  census = {{max(low, bins.seen.range.low), high}, bins.count(bin)};
}

// Does what `quickselect` does, among those keys of a row that `census` describes.
template <class Word>
Cutoff<Word> find_cutoff(const Row<Word>& row, KeyCensus<Word> census, int64_t kept) {
  const KeyRange<Word>& range = census.range;
  while (census.count > kMostGathered && range.low < range.high) narrow(row, census, kept);
  if (range.low == range.high) return {range.low, kept, census.count};

  Word gathered[kMostGathered];
  if (row.length <= kMostGathered && census.count == row.length)
    return quickselect(gathered, row.read(0, row.length, gathered), kept);
  std::atomic<int> end = 0;
  row.for_each_batch([&](int, int64_t, Word* keys, int count) {
    count = keep_within(keys, count, range);
    if (count > 0) std::copy_n(keys, count, gathered + end.fetch_add(count));
  });
  return quickselect(gathered, end, kept);
}

// How many keys lie below a given one, and how many equal it.
struct KeyRank {
  int64_t before = 0, ties = 0;

  void operator+=(const KeyRank& other) { before += other.before, ties += other.ties; }
};

// Guesses the trend of a row without a mask, from a few evenly spread keys. Falling samples give
// kStrictlyReversed even if some of them tie.
template <class Word>
Trend sampled_trend(const Row<Word>& row) {
  constexpr int kSamples = 8;
  Word samples[kSamples];
  for (int i = 0; i < kSamples; ++i) row.read((row.length - 1) * i / (kSamples - 1), 1, samples + i);
  if (std::ranges::is_sorted(samples)) return Trend::kInOrder;
  return std::ranges::is_sorted(samples, std::greater{}) ? Trend::kStrictlyReversed : Trend::kMixed;
}

// If the row seems sorted, or nearly so as timestamps are, the element at rank `count` lies close to that
// position. This takes the cutoff from the elements there, and checks it in one read of the row. It returns
// nothing if the guess was wrong.
template <class Word>
std::optional<Cutoff<Word>> cutoff_if_sorted(const Row<Word>& row, int64_t count) {
  const Trend trend = sampled_trend(row);
  if (trend == Trend::kMixed) return {};
  const int size = min(row.length / 4, kMostGathered);
  const int64_t skipped = clamp(count - size / 2, 0, row.length - size);
  Word nearby[kMostGathered];
  row.read(trend == Trend::kInOrder ? skipped : row.length - skipped - size, size, nearby);
  const Word key = quickselect(nearby, size, count - skipped).key;
  const auto [before, ties] = row.template reduce<KeyRank>([key](KeyRank& own, Word* keys, int size) {
    const int from_here = count_within<Word>(keys, size, {.low = key});
    own += {size - from_here, from_here ? count_within<Word>(keys, size, {key, key}) : 0};
  });
  if (count <= before || count > before + ties) return {};
  return Cutoff<Word>{key, count - before, ties};
}

// Returns the cutoff that keeps `count` elements of a row without a mask.
template <class Word>
Cutoff<Word> cutoff_after(const Row<Word>& row, int64_t count) {
  if (row.length <= kMostGathered) return find_cutoff(row, KeyCensus<Word>{{}, row.length}, count);
  const auto guessed = cutoff_if_sorted(row, count);
  return guessed ? *guessed : find_cutoff(row, census_of(row), count);
}

// Returns the position of the element that comes last in the order of those that a cutoff keeps.
template <class Word>
int64_t last_kept(const Row<Word>& row, Cutoff<Word> cutoff) {
  alignas(kCacheLineBytes) Word keys[kBatch];
  for (int64_t first = 0;; first += kBatch) {
    const int count = row.read(first, min(row.length - first, kBatch), keys);
    const int ties = count_within<Word>(keys, count, {cutoff.key, cutoff.key});
    if (ties < cutoff.kept_ties) {
      cutoff.kept_ties -= ties;
      continue;
    }
    int offsets[kBatch];
    filter<Word>(keys, count, {cutoff.key, cutoff.key}, [&](int64_t slot, int64_t i) { offsets[slot] = i; });
    return first + offsets[cutoff.kept_ties - 1];
  }
}

// Calls `visit(slot, position, key)` for the elements that a cutoff keeps. Slots count from 0, in the order
// of the positions. If threads share the row, a first read finds the slot at which each part starts.
template <class Word, class Visit>
void for_each_kept(const Row<Word>& row, Cutoff<Word> cutoff, const Visit& visit) {
  struct Start {
    int64_t slot = 0, ties = 0;
  };
  Start only;
  std::vector<Start> of_parts(row.parts() > 1 ? row.parts() + 1 : 0);
  Start* starts = row.parts() > 1 ? of_parts.data() : &only;
  if (row.parts() > 1) {
    row.for_each_batch([&](int part, int64_t, const Word* keys, int count) {
      starts[part + 1].slot += count - count_within<Word>(keys, count, {.low = cutoff.key});
      starts[part + 1].ties += count_within<Word>(keys, count, {cutoff.key, cutoff.key});
    });
    for (int part = 1; part < row.parts(); ++part) {
      const int64_t kept_ties = min(starts[part].ties, cutoff.kept_ties - starts[part - 1].ties);
      starts[part].slot += starts[part - 1].slot + kept_ties;
      starts[part].ties = starts[part - 1].ties + kept_ties;
    }
  }
  row.for_each_batch([&](int part, int64_t first, const Word* keys, int count) {
    auto [slot, ties] = starts[part];
    const bool wants_ties = ties < cutoff.kept_ties;
    if (!wants_ties && cutoff.key == 0) return;
    int offsets[kBatch];
    count = filter<Word>(keys, count, {.high = cutoff.key - !wants_ties},
                         [&](int64_t taken, int64_t i) { offsets[taken] = i; });
    for (int i = 0; i < count; ++i) {
      const Word key = keys[offsets[i]];
      ties += key == cutoff.key;
      if (ties <= cutoff.kept_ties || key != cutoff.key) visit(slot++, first + offsets[i], key);
    }
    starts[part] = {slot, ties};
  });
}

}  // namespace gpuops::select
