// Finds where to cut a row of any length on the CPU, in a few reads and with little memory.
//
// Each read divides the span that holds the cut into bins, and narrows it to one of them. Once the span has
// few enough places, they are gathered, and a quickselect finishes.
#pragma once

#include <atomic>
#include <optional>

#include "select/cpu_row.h"

namespace gpuops::select {

constexpr int kMostGathered = 4096;
constexpr int kBinBits = 11;

// Where some of a row's places lie, and how many they are.
template <class Word>
struct Extent {
  Span<Word> span = Span<Word>::none();
  int64_t count = 0;

  void add(const Word* places, int size) { *this += {span_of(places, size), size}; }

  void operator+=(const Extent& other) {
    span.merge(other.span);
    count += other.count;
  }
};

// Of the places within a span.
template <class Word>
Extent<Word> extent_of(const Row<Word>& row, Span<Word> span = {}) {
  const bool is_all = span.high - span.low == ~Word(0);
  return row.template reduce<Extent<Word>>([&](Extent<Word>& extent, Word* places, int count) {
    extent.add(places, is_all ? count : keep_within(places, count, span));
  });
}

template <class Word>
struct Bins {
  static constexpr int kCount = 1 << kBinBits;

  Extent<Word> seen;
  // Neighbours often share a bin. They take turns at its two counters, so as not to wait for each other.
  int64_t counters[kCount][2]{};
  uint64_t weights[kCount]{};  // Unused if all are 1.

  int64_t count(int bin) const { return counters[bin][0] + counters[bin][1]; }

  void operator+=(const Bins& other) {
    seen += other.seen;
    for (int bin = 0; bin < kCount; ++bin) {
      counters[bin][0] += other.count(bin);
      weights[bin] += other.weights[bin];
    }
  }
};

// Narrows `extent` to the bin in which the weight reaches `target`, and takes the earlier bins off that.
template <class Word, class Weigh>
void narrow(const Row<Word>& row, Extent<Word>& extent, uint64_t& target, const Weigh& weigh) {
  constexpr bool kCounts = std::is_same_v<Weigh, Unweighted>;
  const Span<Word> span = extent.span;
  const int shift = max(int(std::bit_width(span.high - span.low)) - kBinBits, 0);
  const auto bins = row.template reduce<Bins<Word>>([&](Bins<Word>& own, Word* places, int count) {
    if (count_within(places, count, span) < count) count = keep_within(places, count, span);
    if (count == 0) return;
    const auto bin_of = [low = span.low, shift](Word place) { return (place - low) >> shift; };
    const Span<Word> seen = span_of(places, count);
    own.seen += {seen, count};
    if (kCounts && bin_of(seen.low) == bin_of(seen.high))
      return void(own.counters[bin_of(seen.low)][0] += count);
    vectorised([=, &own, &weigh] {
#pragma GCC unroll 2
      for (int i = 0; i < count; ++i) {
        const Word bin = bin_of(places[i]);
        ++own.counters[bin][i & 1];
        if constexpr (!kCounts) own.weights[bin] += weigh(places[i]);
      }
    });
  });
  const auto weight_of = [&](int bin) { return kCounts ? uint64_t(bins.count(bin)) : bins.weights[bin]; };
  int bin = 0;
  for (; target > weight_of(bin); ++bin) target -= weight_of(bin);
  const Word low = span.low + (Word(bin) << shift);
  const Word high = low + min((Word(1) << shift) - 1, bins.seen.span.high - low);
  extent = {{max(low, bins.seen.span.low), high}, bins.count(bin)};
}

// As cut_among, of the row's places in `extent`.
template <class Word, class Weigh = Unweighted>
Cut<Word> cut_of(const Row<Word>& row, Extent<Word> extent, uint64_t target, const Weigh& weigh = {}) {
  const Span<Word>& span = extent.span;
  while (extent.count > kMostGathered && span.low < span.high) narrow(row, extent, target, weigh);
  if (span.low == span.high) return {span.low, int64_t(ceil_div(target, weigh(span.low))), extent.count};

  Word gathered[kMostGathered];
  if (row.length <= kMostGathered && extent.count == row.length)
    return cut_among(gathered, row.read(0, row.length, gathered), target, weigh);
  std::atomic<int> end = 0;
  row.for_each_batch([&](int, int64_t, Word* places, int count) {
    count = keep_within(places, count, span);
    if (count > 0) std::copy_n(places, count, gathered + end.fetch_add(count));
  });
  return cut_among(gathered, end, target, weigh);
}

// How many places lie before a given one, and how many at it.
struct Standing {
  int64_t before = 0, ties = 0;

  void operator+=(const Standing& other) { before += other.before, ties += other.ties; }
};

// Judges by a few places, spread over a row that has no mask. Falling samples give kStrictlyReversed even if
// some of them tie.
template <class Word>
Trend sampled_trend(const Row<Word>& row) {
  constexpr int kSamples = 8;
  Word samples[kSamples];
  for (int i = 0; i < kSamples; ++i) row.read((row.length - 1) * i / (kSamples - 1), 1, samples + i);
  if (std::ranges::is_sorted(samples)) return Trend::kInOrder;
  return std::ranges::is_sorted(samples, std::greater{}) ? Trend::kStrictlyReversed : Trend::kMixed;
}

// If the row seems sorted, or nearly so as timestamps are, the cut lies close to where sorting would put it.
// This finds the cut among the elements there, and checks it in one read of the row.
template <class Word>
std::optional<Cut<Word>> cut_if_sorted(const Row<Word>& row, int64_t count) {
  const Trend trend = sampled_trend(row);
  if (trend == Trend::kMixed) return {};
  const int size = min(row.length / 4, kMostGathered);
  const int64_t skipped = clamp(count - size / 2, 0, row.length - size);
  Word nearby[kMostGathered];
  row.read(trend == Trend::kInOrder ? skipped : row.length - skipped - size, size, nearby);
  const Word place = cut_among(nearby, size, count - skipped, Unweighted{}).place;
  const auto [before, ties] = row.template reduce<Standing>([place](Standing& own, Word* places, int size) {
    const int from_here = count_within<Word>(places, size, {.low = place});
    own += {size - from_here, from_here ? count_within<Word>(places, size, {place, place}) : 0};
  });
  if (count <= before || count > before + ties) return {};
  return Cut<Word>{place, count - before, ties};
}

// The cut that keeps `count` elements of a row without a mask.
template <class Word>
Cut<Word> cut_after(const Row<Word>& row, int64_t count) {
  if (row.length <= kMostGathered) return cut_of(row, Extent<Word>{{}, row.length}, count);
  const auto guessed = cut_if_sorted(row, count);
  return guessed ? *guessed : cut_of(row, extent_of(row), count);
}

// The position of the last element that a cut keeps.
template <class Word>
int64_t last_kept(const Row<Word>& row, Cut<Word> cut) {
  Word places[kBatch];
  for (int64_t first = 0;; first += kBatch) {
    const int count = row.read(first, min(row.length - first, kBatch), places);
    const int ties = count_within<Word>(places, count, {cut.place, cut.place});
    if (ties < cut.kept_ties) {
      cut.kept_ties -= ties;
      continue;
    }
    int offsets[kBatch];
    filter<Word>(places, count, {cut.place, cut.place}, [&](int64_t slot, int64_t i) { offsets[slot] = i; });
    return first + offsets[cut.kept_ties - 1];
  }
}

// Calls `visit(slot, position, place)` for the elements that a cut keeps. Slots follow positions.
template <class Word, class Visit>
void for_each_kept(const Row<Word>& row, Cut<Word> cut, const Visit& visit) {
  struct Start {
    int64_t slot = 0, ties = 0;
  };
  Start only;
  std::vector<Start> of_parts(row.parts() > 1 ? row.parts() + 1 : 0);
  Start* starts = row.parts() > 1 ? of_parts.data() : &only;
  if (row.parts() > 1) {
    row.for_each_batch([&](int part, int64_t, const Word* places, int count) {
      starts[part + 1].slot += count - count_within<Word>(places, count, {.low = cut.place});
      starts[part + 1].ties += count_within<Word>(places, count, {cut.place, cut.place});
    });
    for (int part = 1; part < row.parts(); ++part) {
      const int64_t kept_ties = min(starts[part].ties, cut.kept_ties - starts[part - 1].ties);
      starts[part].slot += starts[part - 1].slot + kept_ties;
      starts[part].ties = starts[part - 1].ties + kept_ties;
    }
  }
  row.for_each_batch([&](int part, int64_t first, const Word* places, int count) {
    auto [slot, ties] = starts[part];
    const bool wants_ties = ties < cut.kept_ties;
    if (!wants_ties && cut.place == 0) return;
    int offsets[kBatch];
    count = filter<Word>(places, count, {.high = cut.place - !wants_ties},
                         [&](int64_t taken, int64_t i) { offsets[taken] = i; });
    for (int i = 0; i < count; ++i) {
      const Word place = places[offsets[i]];
      ties += place == cut.place;
      if (ties <= cut.kept_ties || place != cut.place) visit(slot++, first + offsets[i], place);
    }
    starts[part] = {slot, ties};
  });
}

}  // namespace gpuops::select
