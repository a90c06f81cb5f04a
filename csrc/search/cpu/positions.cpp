// Searches sorted rows on the CPU.
//
// One binary search waits for each load, and mispredicts every other step. So a thread takes a *chunk* of
// values, and all their searches take each step together, in a loop with no branch.
//
// If the values share a row, the thread first searches for their least and greatest, and looks for the others
// only in the *window* between those two, which is short if the values are sorted. A very short window is
// compared in full with every value. Rows that get many values are converted to ordered keys once, and not at
// each probe.
#include <algorithm>
#include <bit>
#include <vector>

#include "core/search.h"
#include "host/threads.h"
#include "search/searcher.h"

namespace gpuops::search {
namespace {

constexpr int kChunk = 512;
constexpr int64_t kLeastValuesOfRow = 16;   // With fewer, a chunk takes the values of many rows.
constexpr int kLeastValuesForWindow = 256;  // These repay its two searches.
constexpr int kComparedBytes = 128;         // Of keys, which vectors compare sooner than a search would.

// A thread converts up to this many keys for each of its values, and this many at a time.
constexpr int64_t kConvertedPerValue = 8, kMostConverted = 1 << 20;

// The two ways to read a row's keys. An Index as wide as a key lets a vector hold as many of each.
template <class Bits>
struct RawKeys {
  using Index = int64_t;
  const Bits* elements;
  Keys<Bits> key_of;

  Register<Bits> operator[](Index i) const { return key_of(elements[i]); }
};

template <class Word>
struct ConvertedKeys {
  using Index = std::make_signed_t<Word>;
  const Word* keys;

  Word operator[](Index i) const { return keys[i]; }
};

template <class Bits>
class Chunk {
 public:
  using Word = Register<Bits>;

  // The values from `first` on, among those of all rows.
  Chunk(const Searcher<Bits>& job, int64_t first, int size) : job_(job), first_(first), size_(size) {
    const auto set = [&](int i, Bound<Word> bound) {
      bounds_[i] = bound.key, passes_all_[i] = bound.passes_all;
    };
    if (job_.is_mixed()) {
      for (int i = 0; i < size; ++i)
        set(i, job_.bound_of_any(bits_at(job_.values, job_.value_width, first + i)));
    } else {
      const Bits* values = static_cast<const Bits*>(job_.values.data) + first;
      for (int i = 0; i < size; ++i) set(i, job_.bound_of(values[i]));
    }
  }

  template <class Row>
  void search_one_row(const Row row) const {
    using Index = typename Row::Index;
    Index start = 0, length = job_.sorted.length;
    if (size_ >= kLeastValuesForWindow) {
      Word least = bounds_[0], greatest = least;
      for (int i = 0; i < size_; ++i) least = min(least, bounds_[i]), greatest = max(greatest, bounds_[i]);
      const auto position_of = [&](Word bound) {
        return binary_search(length, [&](Index i) { return row[i] < bound; });
      };
      start = position_of(least);
      length = max(position_of(greatest) - start, 0);  // The two may cross if the row is not sorted.
    }
    Index cursors[kChunk];
    std::fill_n(cursors, size_, start);
    if (length * sizeof(Word) > kComparedBytes) {
      advance(cursors, row, length);
    } else {
      for (Index k = start; k < start + length; ++k) {
        const Word key = row[k];
        for (int i = 0; i < size_; ++i) cursors[i] += key < bounds_[i];
      }
    }
    store([&](int i) { return cursors[i]; });
  }

  // `rows` starts with the row of the first value.
  template <class Rows>
  void search_many_rows(const Rows rows) const {
    using Index = typename Rows::Index;
    // For so few values, a float's quotient is exact, and vectors can find it.
    const int column = first_ % job_.values.length;
    const float reciprocal = 1.0f / job_.values.length;
    const Index length = job_.sorted.length;
    Index starts[kChunk], cursors[kChunk];
    for (int i = 0; i < size_; ++i) cursors[i] = starts[i] = int((column + i + 0.5f) * reciprocal) * length;
    advance(cursors, rows, length);
    store([&](int i) { return cursors[i] - starts[i]; });
  }

 private:
  // Moves each cursor past those of its next `length` keys that are below its bound.
  template <class Index, class Rows>
  void advance(Index* __restrict cursors, const Rows rows, Index length) const {
    for (Index outcomes = length + 1, half; outcomes > 1; outcomes -= half) {
      half = outcomes / 2;
      for (int i = 0; i < size_; ++i) cursors[i] += half & -Index(rows[cursors[i] + half - 1] < bounds_[i]);
    }
  }

  template <class PositionOf>
  void store(PositionOf position_of) const {
    const auto store_as = [&]<class Index>(Index length) {
      Index* __restrict target = static_cast<Index*>(job_.positions.data) + first_;
      for (int i = 0; i < size_; ++i) target[i] = max(Index(position_of(i)), length & -Index(passes_all_[i]));
    };
    job_.positions.width == 8 ? store_as(job_.sorted.length) : store_as(int32_t(job_.sorted.length));
  }

  const Searcher<Bits> job_;
  const int64_t first_;
  const int size_;
  Word bounds_[kChunk], passes_all_[kChunk];
};

// Takes the values [first, end) in stretches: the rest of one row, or a chunk of many rows.
template <class Bits>
void search_values(const Searcher<Bits>& job, int64_t first, int64_t end) {
  using Word = Register<Bits>;
  const int64_t values_per_row = job.values.length;
  const bool is_by_row = values_per_row >= kLeastValuesOfRow;
  std::vector<Word> converted;
  while (first < end) {
    const int64_t row = first / values_per_row;
    const int64_t stop = min(is_by_row ? (row + 1) * values_per_row : first + kChunk, end);
    const auto search = [&](auto keys) {
      for (; first < stop; first = min(first + kChunk, stop)) {
        const Chunk<Bits> chunk(job, first, min(stop - first, kChunk));
        is_by_row ? chunk.search_one_row(keys) : chunk.search_many_rows(keys);
      }
    };
    const int64_t elements = (is_by_row ? 1 : ceil_div(stop, values_per_row) - row) * job.sorted.length;
    if (elements <= min(kConvertedPerValue * (stop - first), kMostConverted)) {
      converted.resize(elements);
      std::transform(job.row(row), job.row(row) + elements, converted.begin(), job.keys);
      search(ConvertedKeys<Word>{converted.data()});
    } else {
      search(RawKeys<Bits>{job.row(row), job.keys});
    }
  }
}

void search_on_threads(Context&, const Search& search) {
  visit_width(width_of(search.sorted.dtype), [&]<class Bits>(Bits) {
    const Searcher<Bits> job(search);
    const int steps = 2 * std::bit_width(uint64_t(job.sorted.length));
    parallel_ranges(job.value_count(), steps,
                    [&](int64_t first, int64_t end) { search_values(job, first, end); });
  });
}

void pass_nans(Context&, const Search& search) {
  if (!is_float(search.sorted.dtype)) return;
  visit_width(width_of(search.sorted.dtype), [&]<class Bits>(Bits) {
    const Searcher<Bits> job(search);
    parallel_for(job.rows, kGrain / 8, [&](int64_t row, int64_t end) {
      for (; row < end; ++row) job.pass_nans(row, 0, 1, job.values.length);
    });
  });
}

}  // namespace

GPUOPS_EXPORT(find_positions, search_on_threads);
GPUOPS_EXPORT(pass_nans_as_torch, pass_nans);

}  // namespace gpuops::search
