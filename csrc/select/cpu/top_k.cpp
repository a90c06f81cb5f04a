// topk on the CPU, in two steps.
//
// 1. The best k of a row are *picked*, by a running bound (running_bound.h) or by a cutoff (cutoff.h). Both
//    leave them in the order of their positions.
// 2. A stable sort of their keys then puts them in order. Up to kMostCompared are ordered row by row, by
//    comparing all pairs. More go to the sort family, in one call for all rows.
#include <memory>
#include <numeric>

#include "select/cpu/methods.h"
#include "select/cpu/running_bound.h"
#include "select/sorting.h"

namespace gpuops::select {
namespace {

// Puts keys that already rise or fall into rising order, with their positions. It returns false, and changes
// nothing, for any others.
template <class Word>
bool order_if_monotonic(Word* keys, int64_t* positions, int64_t count) {
  const Trend trend = trend_of(keys, count);
  if (trend == Trend::kInOrder) return true;
  if (trend == Trend::kMixed &&
      (count <= kMostCompared || !std::is_sorted(keys, keys + count, std::greater{})))
    return false;
  std::reverse(keys, keys + count);
  std::reverse(positions, positions + count);
  // Ties keep the order of their positions, so each run of them is turned back.
  for (int64_t first = 0, end = 0; trend == Trend::kMixed && first < count; first = end) {
    while (end < count && keys[end] == keys[first]) ++end;
    std::reverse(positions + first, positions + end);
  }
  return true;
}

template <class Word>
class TopKOfRows {
 public:
  TopKOfRows(const Rows<Word>& rows, const TopK& task, Picking picking)
      : rows_(rows),
        task_(task),
        k_(task.selected.per_row),
        has_running_bound_(picking == Picking::kByRunningBound) {}

  void pick_and_compare() const {
    rows_.for_each_range([&](int64_t begin, int64_t end) {
      const Bests bests = make_bests();
      std::vector<Word> buffer;
      Word keys[kMostCompared]{};
      int64_t positions[kMostCompared];
      uint8_t order[kMostCompared];
      for (int64_t index = begin; index < end; ++index) {
        const Row<Word> row = visible_row(index);
        const int count = pick(row, bests, buffer, keys, positions);
        if (order_if_monotonic(keys, positions, count)) {
          std::iota(order, order + count, 0);
        } else {
          order_by_comparing(keys, count, order);
        }
        write(row, index, 0, k_, [&](int64_t slot) { return slot < count ? positions[order[slot]] : -1; });
      }
    });
  }

  void pick_and_sort(Context& context) const {
    const EvenRows picked{rows_.rows, k_};
    Word* keys = context.scratch<Word>(picked.elements());
    int64_t* positions = context.scratch<int64_t>(picked.elements());
    std::atomic<bool> needs_sort = false;
    rows_.for_each_range([&](int64_t begin, int64_t end) {
      const Bests bests = make_bests();
      std::vector<Word> buffer;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t start = picked.start(index);
        const int64_t count = pick(visible_row(index), bests, buffer, keys + start, positions + start);
        if (task_.sorted && !needs_sort && !order_if_monotonic(keys + start, positions + start, count))
          needs_sort = true;
        std::fill_n(keys + start + count, k_ - count, ~Word(0));
        std::fill_n(positions + start + count, k_ - count, -1);
      }
    });
    const int64_t* in_order = positions;
    if (needs_sort) {
      const SortedPairs sorted = sort_into_scratch(context, picked, keys, unsigned_dtype(sizeof(Word)),
                                                   8 * rows_.width, sizeof(int64_t), positions);
      in_order = static_cast<const int64_t*>(sorted.values);
    }
    parallel_for(picked.elements(), kGrain / 4, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin / k_, start = index * k_; start < end; ++index, start += k_) {
        write(Row<Word>(rows_, index), index, max(begin - start, 0), min(end - start, k_),
              [&](int64_t slot) { return in_order[start + slot]; });
      }
    });
  }

 private:
  // There is one for each part of a row. They are too large for the stack.
  using Bests = std::unique_ptr<RunningBest<Word>[]>;

  Bests make_bests() const {
    return Bests(has_running_bound_ ? new RunningBest<Word>[rows_.parts] : nullptr);
  }

  Row<Word> visible_row(int64_t index) const {
    Row<Word> row(rows_, index);
    if (task_.lengths.data) row.length = task_.lengths.size_at(index, row.length);
    return row;
  }

  // Picks the best k of a row, or all of a shorter one, and returns how many it picked.
  int64_t pick(const Row<Word>& row, const Bests& bests, std::vector<Word>& buffer, Word* keys,
               int64_t* positions) const {
    if (row.length <= min(k_, kMostGathered)) {
      std::iota(positions, positions + row.length, 0);
      return row.read(0, row.length, keys);
    }
    if (!has_running_bound_) {
      Row<Word> reread = row;
      reread.gather_into(buffer);
      const Cutoff<Word> cutoff = row.length > k_ ? cutoff_after(reread, k_) : Cutoff<Word>{~Word(0), k_, k_};
      for_each_kept(reread, cutoff, [=](int64_t slot, int64_t position, Word key) {
        keys[slot] = key;
        positions[slot] = position;
      });
      return min(k_, row.length);
    }
    const Word bound = first_bound(row, k_);
    for (int part = 0; part < rows_.parts; ++part) bests[part].start(k_, bound);
    row.for_each_batch([&](int part, int64_t first, const Word* batch, int count) {
      bests[part].offer(first, batch, count);
    });
    for (int part = 1; part < rows_.parts; ++part) bests[0].merge(bests[part]);
    return bests[0].copy_to(keys, positions);
  }

  // Fills the slots [begin, end) of a row's results.
  template <class PositionAt>
  void write(const Row<Word>& row, int64_t index, int64_t begin, int64_t end, PositionAt position_at) const {
    const Selected selected = task_.selected;
    rows_.visit_bits([&]<class Bits>(Bits) {
      int64_t at = selected.start_of(index) + begin * selected.inner;
      for (int64_t slot = begin; slot < end; ++slot, at += selected.inner) {
        const int64_t position = position_at(slot);
        static_cast<Bits*>(selected.values)[at] =
            position < 0 ? task_.padding : row.template element<Bits>(position);
        selected.indices.set(at, position);
      }
    });
  }

  const Rows<Word>& rows_;
  const TopK& task_;
  const int64_t k_;
  const bool has_running_bound_;
};

}  // namespace

void pick_and_compare(const StridedRows& strided, const TopK& task, Picking picking, int parts) {
  visit_rows(strided, task.largest, parts,
             [&](const auto& rows) { TopKOfRows(rows, task, picking).pick_and_compare(); });
}

void pick_and_sort(Context& context, const StridedRows& strided, const TopK& task, Picking picking,
                   int parts) {
  visit_rows(strided, task.largest, parts,
             [&](const auto& rows) { TopKOfRows(rows, task, picking).pick_and_sort(context); });
}

}  // namespace gpuops::select
