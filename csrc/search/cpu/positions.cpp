// Searches sorted rows on the CPU.
//
// One binary search waits for each load, and mispredicts every other step. So a thread takes a *chunk* of
// values, and all their searches take each step together, in a loop with no branch.
//
// If the values share a row, the thread first searches for their least and greatest, and looks for the others
// only in the *window* between those two, which is short if the values are sorted. A short window is
// converted to ordered keys once, and not at each probe. A very short one is compared in full with every
// value.
#include <algorithm>
#include <bit>
#include <functional>

#include "core/search.h"
#include "host/threads.h"
#include "search/searcher.h"

namespace gpuops::search {
namespace {

constexpr int kChunk = 512;
constexpr int64_t kLeastValuesOfRow = 16;   // With fewer, a chunk takes the values of many rows.
constexpr int kLeastValuesForWindow = 256;  // These repay its two searches.
constexpr int kConvertedPerValue = 8;
constexpr int kComparedBytes = 128;  // Of keys, which vectors compare sooner than a search would.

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

  void search_one_row(const Bits* row) const {
    const auto [start, length] = window_in(row);
    if (length > kConvertedPerValue * size_) {
      int64_t cursors[kChunk];
      std::fill_n(cursors, size_, start);
      advance(cursors, row, length, job_.keys);
      return store([&](int i) { return cursors[i]; });
    }
    Word keys[kConvertedPerValue * kChunk];
    std::transform(row + start, row + start + length, keys, job_.keys);
    std::make_signed_t<Word> counts[kChunk];
    std::fill_n(counts, size_, 0);
    if (length * sizeof(Word) > kComparedBytes) {
      advance(counts, keys, length, std::identity{});
    } else {
      for (int k = 0; k < length; ++k) {
        for (int i = 0; i < size_; ++i) counts[i] += keys[k] < bounds_[i];
      }
    }
    store([&, start = start](int i) { return start + counts[i]; });
  }

  void search_many_rows() const {
    const int64_t length = job_.sorted.length, values_per_row = job_.values.length;
    int64_t starts[kChunk], cursors[kChunk];
    int64_t start = first_ / values_per_row * length, column = first_ % values_per_row;
    for (int i = 0; i < size_; ++i) {
      cursors[i] = starts[i] = start;
      if (++column == values_per_row) column = 0, start += length;
    }
    advance(cursors, job_.row(0), length, job_.keys);
    store([&](int i) { return cursors[i] - starts[i]; });
  }

 private:
  struct Window {
    int64_t start, length;
  };

  Window window_in(const Bits* row) const {
    if (size_ < kLeastValuesForWindow) return {0, job_.sorted.length};
    Word least = bounds_[0], greatest = least;
    for (int i = 0; i < size_; ++i) least = min(least, bounds_[i]), greatest = max(greatest, bounds_[i]);
    const auto position_of = [&](Word bound) {
      return binary_search(job_.sorted.length, [&](int64_t i) { return job_.keys(row[i]) < bound; });
    };
    const int64_t start = position_of(least);
    return {start, max(position_of(greatest) - start, 0)};  // The two may cross if the row is not sorted.
  }

  // Moves each cursor past those of its next `length` elements that are below its bound.
  template <class Index, class Element, class KeyOf>
  void advance(Index* __restrict cursors, const Element* elements, int64_t length, const KeyOf key_of) const {
    for (Index outcomes = length + 1, half; outcomes > 1; outcomes -= half) {
      half = outcomes / 2;
      const Element* probed = elements + half - 1;
      for (int i = 0; i < size_; ++i) cursors[i] += half & -Index(key_of(probed[cursors[i]]) < bounds_[i]);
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

template <class Bits>
void search_values(const Searcher<Bits>& job, int64_t first, int64_t end) {
  const int64_t values_per_row = job.values.length;
  const bool is_by_row = values_per_row >= kLeastValuesOfRow;
  for (int size; first < end; first += size) {
    const int64_t row = first / values_per_row;
    size = min((is_by_row ? min((row + 1) * values_per_row, end) : end) - first, kChunk);
    const Chunk<Bits> chunk(job, first, size);
    is_by_row ? chunk.search_one_row(job.row(row)) : chunk.search_many_rows();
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
