// topk on the CPU. A row's best are picked in the order of their positions, so a stable sort finishes.
#include <memory>
#include <numeric>

#include "select/cpu_cut.h"
#include "select/cpu_short_rows.h"

namespace gpuops::select {
namespace {

constexpr int kMostRunning = 2048;

// The k least places so far, among a few more. A place beyond the k-th cannot join them.
template <class Word>
class RunningBest {
 public:
  // At least k places of the whole row are at or before `bound`.
  void start(int k, Word bound) { k_ = k, count_ = 0, open_ = {.high = bound}, is_final_ = false; }

  void offer(int64_t first, const Word* places, int count) {
    const int open = is_final_ ? 0 : count_within(places, count, open_);
    if (open == 0) return;
    if (open > k_) {
      const Trend trend = trend_of(places, count);
      const int skipped = trend == Trend::kStrictlyReversed ? count - k_ : 0;
      if (trend != Trend::kMixed) first += skipped, places += skipped, count = k_;
    }
    int slice = count;
    if (open > 4 * k_ && count > k_) {
      tighten(places, count);
      // What is still open is mostly ties, which an early trim shuts out.
      if (count_within(places, count, open_) > 4 * k_ + 32) slice = 2 * k_ + 16;
    }
    for (; count > 0 && !is_final_; first += slice, places += slice, count -= slice, slice = count)
      admit(first, places, slice);
  }

  // Takes in those of a later part of the row.
  void merge(RunningBest& later) {
    trim();
    count_ += later.copy_to(places_ + count_, positions_ + count_);
  }

  int copy_to(Word* places, int64_t* positions) {
    trim();
    std::copy_n(places_, count_, places);
    std::copy_n(positions_, count_, positions);
    return count_;
  }

 private:
  void admit(int64_t first, const Word* places, int count) {
    count_ += filter(places, count, open_,
                     [=, to = places_ + count_, positions = positions_ + count_](int64_t slot, int64_t i) {
                       to[slot] = places[i];
                       positions[slot] = first + i;
                     });
    if (count_ >= 2 * k_) trim();
  }

  // Deals a batch out to some lanes. If k of those have a place at or before a bound, so has the batch.
  void tighten(const Word* places, int count) {
    const int lanes = round_up(2 * k_, 16);
    if (count < 2 * lanes) return;
    vectorised([=, least = spare_] {
      std::copy_n(places, lanes, least);
      for (int first = lanes; first < count; first += lanes) {
        for (int i = 0, end = min(lanes, count - first); i < end; ++i)
          least[i] = min(least[i], places[first + i]);
      }
    });
    open_.high = min(open_.high, cut_among(spare_, lanes, k_, Unweighted{}).place);
  }

  void trim() {
    if (count_ <= k_) return;
    std::copy_n(places_, count_, spare_);
    auto [last, ties, _] = cut_among(spare_, count_, k_, Unweighted{});
    for (int i = 0, slot = 0, k = k_; slot < k; ++i) {
      const Word place = places_[i];
      places_[slot] = place;
      positions_[slot] = positions_[i];
      ties -= place == last;
      slot += (place < last) | ((place == last) & (ties >= 0));
    }
    count_ = k_;
    // A later tie loses.
    is_final_ = last == 0;
    open_.high = last - 1;
  }

  static constexpr int kRoom = 2 * kMostRunning + kBatch;

  int k_, count_;
  Span<Word> open_;
  bool is_final_;
  Word places_[kRoom], spare_[kRoom];
  int64_t positions_[kRoom];
};

// Returns whether they are then in order.
template <class Word>
bool order_if_monotonic(Word* places, int64_t* positions, int64_t count) {
  const Trend trend = trend_of(places, count);
  if (trend == Trend::kInOrder) return true;
  if (trend == Trend::kMixed &&
      (count <= kMostCompared || !std::is_sorted(places, places + count, std::greater{})))
    return false;
  std::reverse(places, places + count);
  std::reverse(positions, positions + count);
  // Ties keep the order of their positions, so each run of them is turned back.
  for (int64_t first = 0, end = 0; trend == Trend::kMixed && first < count; first = end) {
    while (end < count && places[end] == places[first]) ++end;
    std::reverse(positions + first, positions + end);
  }
  return true;
}

// Returns a place that at least k of the row's are at or before. In a row that keeps improving, each batch
// would displace all the best so far. The worst of its last k places shuts out nearly all the others.
template <class Word>
Word first_bound(const Row<Word>& row, int k) {
  // For a short row or a small k, the samples would cost more than they save.
  if (row.length < 2 * kBatch || k < 16 || sampled_trend(row) != Trend::kStrictlyReversed) return ~Word(0);
  Word last[kMostRunning];
  return span_of(last, row.read(row.length - k, k, last)).high;
}

template <class Word>
class TopKOfRows {
 public:
  TopKOfRows(const StridedRows& rows, const TopK& work)
      : rows_(rows, work.largest), work_(work), k_(work.selected.per_row) {}

  void run(Context& context, Sorts& sorts) {
    if (RowsInLanes<Word>::can_serve(rows_, k_) && prefers("topk.rows_in_lanes", suits_lanes()))
      return in_lanes();
    has_running_bound_ = k_ <= kMostRunning && prefers("topk.running_bound", rows_.per_row() <= kBatch ||
                                                                                 8 * k_ <= rows_.per_row());
    if (!has_running_bound_) settle_for("topk.by_cut");
    rows_.choose_parts();
    if (k_ <= kMostCompared && prefers("topk.order.compare_all", true)) return pick_and_compare();
    settle_for("topk.order.by_sorting");
    pick_and_sort(context, sorts);
  }

 private:
  using Bests = std::unique_ptr<RunningBest<Word>[]>;

  Bests make_bests() const {
    return Bests(has_running_bound_ ? new RunningBest<Word>[rows_.parts] : nullptr);
  }

  bool suits_lanes() const {
    const int64_t length = rows_.per_row(), steps = k_ * sizeof(Word) / 4;
    if (rows_.rows < 8) return false;
    // In a long column, few elements are inserted at all.
    if (rows_.are_rows_interleaved()) return length <= 64 || steps <= 32 || length >= 4 * k_ * steps;
    return length <= 32 || (length <= 64 && steps <= 24) ||
           (steps <= 8 && length <= 1024 && steps * length <= 2048);
  }

  void in_lanes() const {
    rows_.visit_key([&]<class Key>(Key) {
      const auto write = [k = k_, to = work_.selected, padding = work_.padding](const auto& tile, int lane,
                                                                                int64_t row) {
        const int shown = min(k, tile.shown(lane));
        int64_t at = to.start_of(row);
        for (int rank = 0; rank < k; ++rank, at += to.inner) {
          static_cast<Key*>(to.values)[at] = rank < shown ? tile.template key<Key>(lane, rank) : padding;
          to.set_index(at, rank < shown ? tile.position(lane, rank) : -1);
        }
      };
      RowsInLanes<Word>::select(rows_, k_, work_.lengths, write);
    });
  }

  Row<Word> visible_row(int64_t index) const {
    Row<Word> row(rows_, index);
    if (work_.lengths.data) row.length = work_.lengths.size_at(index, row.length);
    return row;
  }

  // Returns how many it picked: the best k, or all of a row that is short.
  int64_t pick(const Row<Word>& row, const Bests& bests, std::vector<Word>& room, Word* places,
               int64_t* positions) const {
    if (row.length <= min(k_, kMostGathered)) {
      std::iota(positions, positions + row.length, 0);
      return row.read(0, row.length, places);
    }
    if (!has_running_bound_) {
      Row<Word> reread = row;
      reread.gather_into(room);
      const Cut<Word> cut = row.length > k_ ? cut_after(reread, k_) : Cut<Word>{~Word(0), k_, k_};
      for_each_kept(reread, cut, [=](int64_t slot, int64_t position, Word place) {
        places[slot] = place;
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
    return bests[0].copy_to(places, positions);
  }

  void pick_and_compare() const {
    rows_.for_each_range([&](int64_t begin, int64_t end) {
      const Bests bests = make_bests();
      std::vector<Word> room;
      Word places[kMostCompared]{};
      int64_t positions[kMostCompared];
      uint8_t order[kMostCompared];
      for (int64_t index = begin; index < end; ++index) {
        const Row<Word> row = visible_row(index);
        const int count = pick(row, bests, room, places, positions);
        if (order_if_monotonic(places, positions, count)) {
          std::iota(order, order + count, 0);
        } else {
          order_by_comparing(places, count, order);
        }
        write(row, index, 0, k_, [&](int64_t slot) { return slot < count ? positions[order[slot]] : -1; });
      }
    });
  }

  void pick_and_sort(Context& context, Sorts& sorts) const {
    const EvenRows picked{rows_.rows, k_};
    Word* places = context.scratch<Word>(picked.elements());
    int64_t* positions = context.scratch<int64_t>(picked.elements());
    std::atomic<bool> needs_sort = false;
    rows_.for_each_range([&](int64_t begin, int64_t end) {
      const Bests bests = make_bests();
      std::vector<Word> room;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t start = picked.start(index);
        const int64_t count = pick(visible_row(index), bests, room, places + start, positions + start);
        if (work_.sorted && !needs_sort && !order_if_monotonic(places + start, positions + start, count))
          needs_sort = true;
        std::fill_n(places + start + count, k_ - count, ~Word(0));
        std::fill_n(positions + start + count, k_ - count, -1);
      }
    });
    const int64_t* in_order = positions;
    if (needs_sort) {
      const Sorts::Sorted sorted = sorts.pairs(picked, places, sizeof(Word), 8 * rows_.width, positions, 8);
      in_order = static_cast<const int64_t*>(sorted.values);
    }
    parallel_for(picked.elements(), kGrain / 4, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin / k_, start = index * k_; start < end; ++index, start += k_) {
        write(Row<Word>(rows_, index), index, max(begin - start, 0), min(end - start, k_),
              [&](int64_t slot) { return in_order[start + slot]; });
      }
    });
  }

  // Fills the slots [begin, end) of a row's results.
  template <class PositionAt>
  void write(const Row<Word>& row, int64_t index, int64_t begin, int64_t end, PositionAt position_at) const {
    const Selected selected = work_.selected;
    rows_.visit_key([&]<class Key>(Key) {
      int64_t at = selected.start_of(index) + begin * selected.inner;
      for (int64_t slot = begin; slot < end; ++slot, at += selected.inner) {
        const int64_t position = position_at(slot);
        static_cast<Key*>(selected.values)[at] =
            position < 0 ? work_.padding : row.template key<Key>(position);
        selected.set_index(at, position);
      }
    });
  }

  Rows<Word> rows_;
  const TopK& work_;
  const int64_t k_;
  bool has_running_bound_ = false;
};

}  // namespace

void top_k(Context& context, Sorts& sorts, const StridedRows& rows, const TopK& work) {
  visit_word(rows.values.dtype, [&]<class Word>(Word) { TopKOfRows<Word>(rows, work).run(context, sorts); });
}

}  // namespace gpuops::select
