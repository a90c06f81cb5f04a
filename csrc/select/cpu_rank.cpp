// kthvalue and quantile on the CPU.
#include <utility>

#include "select/cpu_cut.h"
#include "select/cpu_short_rows.h"
#include "select/neighbours.h"
#include "select/quantile.h"

namespace gpuops::select {
namespace {

// For more quantiles than this, one sort is quicker than a cut for each.
constexpr int kMostCuts = 4;

template <class Word>
bool takes_lanes(const Rows<Word>& rows, int64_t ranks) {
  return RowsInLanes<Word>::can_serve(rows, ranks) &&
         prefers("kth.rows_in_lanes",
                 rows.rows >= 8 && (rows.per_row() <= 64 || (rows.per_row() <= 256 && ranks <= 8)));
}

template <class Key>
void kth_value_of(Rows<Register<Key>> rows, const KthValue& work) {
  using Word = Register<Key>;
  const auto write = [to = work.selected](int64_t row, Key key, int64_t position) {
    static_cast<Key*>(to.values)[row] = key;
    to.set_index(row, position);
  };
  if (takes_lanes(rows, work.rank + 1)) {
    return RowsInLanes<Word>::select(
        rows, work.rank + 1, {}, [write, rank = work.rank](const auto& tile, int lane, int64_t row) {
          write(row, tile.template key<Key>(lane, rank), tile.position(lane, rank));
        });
  }
  settle_for("kth.by_cut");
  rows.choose_parts();
  rows.for_each_range([&](int64_t begin, int64_t end) {
    std::vector<Word> room;
    for (int64_t index = begin; index < end; ++index) {
      Row<Word> row(rows, index);
      row.gather_into(room);
      const int64_t position = last_kept(row, cut_after(row, work.rank + 1));
      write(index, row.template key<Key>(position), position);
    }
  });
}

template <class Word>
class QuantilesOfRows {
 public:
  QuantilesOfRows(const StridedRows& rows, const Quantiles& work)
      : rows_(rows, false), work_(work), last_place_(~Word(0) >> 8 * (sizeof(Word) - rows_.width)) {
    for (int64_t i = 0; i < work.q.count; ++i) in_whole_rows_.push_back(position_of(i, rows_.per_row()));
  }

  void run(Context& context, Sorts& sorts) {
    if (takes_lanes(rows_, rows_.per_row())) return in_lanes();
    rows_.choose_parts();
    if (rows_.per_row() > 0 && prefers("kth.by_sorting", work_.q.count > kMostCuts))
      return by_sorting(context, sorts);
    settle_for("kth.by_cut");
    by_cuts();
  }

 private:
  bool is_nan(Word place) const { return place == last_place_ && is_float(rows_.values.dtype); }

  // Of quantile `i` among `count` values. Without one, the quantile is NaN.
  std::optional<QuantilePosition> position_of(int64_t i, int64_t count) const {
    const double q = work_.q.at<double>(i);
    if (count == 0 || !is_valid_quantile(q)) return {};
    return QuantilePosition::of(q, count, work_.interpolation);
  }

  // `neighbours(position)` gives the place at a rank among `count`, and the next if that is needed.
  template <class Neighbours>
  void write(int64_t row, int64_t count, const Neighbours& neighbours) const {
    for (int64_t i = 0; i < work_.q.count; ++i) {
      double quantile = std::numeric_limits<double>::quiet_NaN();
      if (const auto position = count == rows_.per_row() ? in_whole_rows_[i] : position_of(i, count)) {
        const auto [place, next] = neighbours(*position);
        quantile = rows_.value_at(place);
        if (position->needs_next()) quantile = position->between(quantile, rows_.value_at(next));
      }
      store_quantile(rows_.values.dtype, work_.results, i * rows_.rows + row, quantile);
    }
  }

  template <class PlaceAt>
  void write_from_sorted(int64_t row, int64_t count, const PlaceAt& place_at) const {
    while (count > 0 && is_nan(place_at(count - 1))) count = work_.ignores_nan ? count - 1 : 0;
    write(row, count, [&](QuantilePosition position) {
      return std::pair(place_at(position.rank), place_at(position.rank + position.needs_next()));
    });
  }

  void in_lanes() const {
    RowsInLanes<Word>::select(rows_, rows_.per_row(), {}, [&](const auto& tile, int lane, int64_t row) {
      write_from_sorted(row, tile.shown(lane), [&](int rank) { return tile.place(lane, rank); });
    });
  }

  void by_sorting(Context& context, Sorts& sorts) const {
    const EvenRows all{rows_.rows, rows_.per_row()};
    Word* places = context.scratch<Word>(all.elements());
    int64_t* counts = context.scratch<int64_t>(all.count);
    rows_.for_each_range([&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        Word* own = places + all.start(index);
        std::atomic<int64_t> shown = 0;
        Row<Word>(rows_, index).for_each_batch([&](int, int64_t, const Word* batch, int count) {
          std::copy_n(batch, count, own + shown.fetch_add(count));
        });
        counts[index] = shown;
        std::fill(own + shown, own + all.length, last_place_);
      }
    });
    const auto* sorted = static_cast<const Word*>(sorts.keys(all, places, sizeof(Word), 8 * rows_.width));
    parallel_for(all.count, ceil_div(kGrain / 16, work_.q.count), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        write_from_sorted(row, counts[row],
                          [own = sorted + all.start(row)](int64_t rank) { return own[rank]; });
    });
  }

  void by_cuts() const {
    rows_.for_each_range([&](int64_t begin, int64_t end) {
      std::vector<Word> room;
      for (int64_t index = begin; index < end; ++index) {
        Row<Word> row(rows_, index);
        row.gather_into(room);
        Extent<Word> extent = extent_of(row);
        if (is_nan(extent.span.high))
          extent = work_.ignores_nan ? extent_of<Word>(row, {.high = last_place_ - 1}) : Extent<Word>{};
        const bool may_guess = !rows_.mask.data && row.length > kMostGathered;
        write(index, extent.count, [&](QuantilePosition position) {
          const auto guessed = may_guess ? cut_if_sorted(row, position.rank + 1) : std::nullopt;
          const Cut<Word> cut = guessed ? *guessed : cut_of(row, extent, position.rank + 1);
          const bool moves_on = position.needs_next() && cut.kept_ties == cut.ties;
          return std::pair(cut.place, moves_on ? place_after(row, cut.place) : cut.place);
        });
      }
    });
  }

  static Word place_after(const Row<Word>& row, Word place) {
    // Those up to `place` wrap around to the top.
    const auto steps = row.template reduce<Extent<Word>>([place](Extent<Word>& own, Word* places, int count) {
      for (int i = 0; i < count; ++i) places[i] -= place + 1;
      own.add(places, count);
    });
    return place + 1 + steps.span.low;
  }

  Rows<Word> rows_;
  const Quantiles& work_;
  const Word last_place_;
  std::vector<std::optional<QuantilePosition>> in_whole_rows_;
};

}  // namespace

void kth_value(Context&, Sorts&, const StridedRows& rows, const KthValue& work) {
  visit_width(width_of(rows.values.dtype), [&]<class Key>(Key) { kth_value_of<Key>({rows, false}, work); });
}

void quantiles(Context& context, Sorts& sorts, const StridedRows& rows, const Quantiles& work) {
  visit_word(rows.values.dtype,
             [&]<class Word>(Word) { QuantilesOfRows<Word>(rows, work).run(context, sorts); });
}

void find_neighbours(Context&, Neighbours neighbours) {
  constexpr int64_t kStepsPerQuantile = 16;
  parallel_each(neighbours.rows, kStepsPerQuantile * neighbours.q.count, [&](int64_t row) {
    for (int64_t which = 0; which < neighbours.q.count; ++which) neighbours.find(row, which);
  });
}

}  // namespace gpuops::select
