// Selection from short rows, and from columns, on the CPU. Each lane of a vector works on a row of its own.
//
// The k least keys of each row are kept in order, and every element is inserted among them without a branch.
// That takes at most k steps an element, whatever the data. For quantiles, k is the whole row.
#include "select/cpu/methods.h"
#include "select/cpu/quantile_writer.h"

namespace gpuops::select {
namespace {

template <class Word>
class RowsInLanes {
 public:
  // Calls `finish(tile, lane, row)` for every row, once its `k` least are known. `lengths` is optional.
  template <class Finish>
  static void select(const Rows<Word>& rows, int k, const Numbers& lengths, const Finish& finish) {
    const int64_t grain = ceil_div(kGrain / kLanes, rows.per_row() + 8);
    parallel_for(ceil_div(rows.rows, kLanes), grain, [&](int64_t begin, int64_t end) {
      RowsInLanes tile(rows, k, lengths);
      for (int64_t first = begin * kLanes; first < end * kLanes; first += kLanes) {
        const int count = min(rows.rows - first, kLanes);
        tile.select_from(first, count);
        for (int lane = 0; lane < count; ++lane) finish(tile, lane, first + lane);
      }
    });
  }

  // Elements that a mask or a length hides rank after the `shown` ones. Under a mask, the positions are
  // meaningless.
  int64_t shown(int lane) const { return shown_[lane]; }
  Word key(int lane, int rank) const { return Word(keys_[rank][lane]) ^ kSign; }
  int64_t position(int lane, int rank) const { return positions_[rank][lane]; }

  template <class Bits>
  Bits element(int lane, int rank) const {
    return static_cast<const Bits*>(
        rows_.values.data)[starts_[lane] + position(lane, rank) * rows_.values.stride];
  }

 private:
  static constexpr int kLanes = 16;

  // Vector units compare signed numbers, so keys are held with their top bit flipped.
  using Signed = std::make_signed_t<Word>;
  static constexpr Word kSign = ~(~Word(0) >> 1);
  static constexpr int kColumns = 32;

  RowsInLanes(const Rows<Word>& rows, int k, const Numbers& lengths)
      : rows_(rows), lengths_(lengths), k_(k) {}

  GPUOPS_COLD void select_from(int64_t first_row, int count) {
    rows_.find_starts(rows_.values, first_row, count, starts_);
    if (rows_.mask.data) rows_.find_starts(rows_.mask, first_row, count, mask_starts_);
    std::fill_n(shown_, kLanes, rows_.per_row());
    if (lengths_.data) {
      for (int lane = 0; lane < count; ++lane)
        shown_[lane] = lengths_.size_at(first_row + lane, shown_[lane]);
    }
    if (first_row_falls()) return select_backwards();
    for (int64_t run = 0; run < rows_.runs; ++run) {
      for (int64_t first = 0; first < rows_.run_length; first += kColumns) {
        const int columns = min(rows_.run_length - first, kColumns);
        rows_.visit_bits([&]<class Bits>(Bits) { read<Bits>(run, first, columns); });
        if (rows_.mask.data || lengths_.data) hide(run, first, columns, count);
        insert<false>(run * rows_.run_length + first, columns);
      }
    }
  }

  // In a falling row, every element displaces all k that are kept. Read from its other end, no element
  // displaces any.
  bool first_row_falls() const {
    if (k_ < 8 || rows_.runs > 1 || rows_.mask.data || lengths_.data) return false;
    const int64_t step = (rows_.run_length - 1) / 3 * rows_.values.stride;
    return rows_.visit_bits([&]<class Bits>(Bits) {
      const Bits* elements = static_cast<const Bits*>(rows_.values.data) + starts_[0];
      const KeyOrder<Bits> key_of(rows_.values.dtype, rows_.descending);
      bool falls = true;
      for (int i = 0; i < 3; ++i) falls &= key_of(elements[i * step]) > key_of(elements[(i + 1) * step]);
      return falls;
    });
  }

  void select_backwards() {
    for (int64_t end = rows_.run_length; end > 0; end -= kColumns) {
      const int columns = min(end, kColumns);
      rows_.visit_bits([&]<class Bits>(Bits) { read<Bits>(0, end - columns, columns); });
      insert<true>(end - columns, columns);
    }
  }

  template <class Bits>
  void read(int64_t run, int64_t first, int columns) {
    const Operand& values = rows_.values;
    const int64_t stride = values.stride;
    const Bits* elements = static_cast<const Bits*>(values.data) + run * values.run_stride + first * stride;
    // The hardware's prefetcher does not follow so many short streams, so this asks for the next rows.
    if (stride == 1) {
      for (const int64_t start : starts_) {
        for (int column = 0; column < columns; column += 64 / sizeof(Bits))
          __builtin_prefetch(elements + start + kLanes * values.row_strides[0] + column);
      }
    }
    rows_.template visit_order<Bits>([&](auto key_of) {
      vectorised([=, this] {
        for (int column = 0; column < columns; ++column) {
#pragma GCC unroll 16
          for (int lane = 0; lane < kLanes; ++lane)
            read_[column][lane] = elements[starts_[lane] + column * stride];
        }
        for (int column = 0; column < columns; ++column) {
#pragma GCC unroll 1
          for (int lane = 0; lane < kLanes; ++lane) read_[column][lane] = key_of(read_[column][lane]) ^ kSign;
        }
      });
    });
  }

  void hide(int64_t run, int64_t first, int columns, int count) {
    const Operand& mask = rows_.mask;
    for (int lane = 0; lane < count; ++lane) {
      const int64_t start = mask_starts_[lane] + run * mask.run_stride;
      for (int column = 0; column < columns; ++column) {
        const bool is_hidden =
            mask.data ? !static_cast<const uint8_t*>(mask.data)[start + (first + column) * mask.stride]
                      : first + column >= shown_[lane];
        read_[column][lane] = is_hidden ? ~kSign : read_[column][lane];
        shown_[lane] -= mask.data && is_hidden;
      }
    }
  }

  // Going backwards, an element comes before its ties, which were inserted earlier.
  template <bool kBackwards>
  void insert(int64_t first, int columns) {
    typedef Signed Vector __attribute__((vector_size(32), may_alias));
    const auto at = [](Signed* lanes) -> Vector& { return *reinterpret_cast<Vector*>(lanes); };
    const auto is_any_set = [](const Vector& flags) {
      const auto words = std::bit_cast<Vec<uint64_t, 4>>(flags);
      return words[0] | words[1] | words[2] | words[3];
    };
    const int64_t inserted = kBackwards ? rows_.run_length - first - columns : first;
    vectorised([=, this, k = k_] {
      for (int lane = 0; lane < kLanes; lane += sizeof(Vector) / sizeof(Word)) {
        for (int step = 0; step < columns; ++step) {
          const int column = kBackwards ? columns - 1 - step : step;
          const Vector incoming = at(read_[column] + lane), own_position = Vector{} + Signed(first + column);
          Vector key = incoming, position = own_position;
          const int filled = min<int64_t>(inserted + step, k);
          const bool moves_any =
              filled < 4 || is_any_set(kBackwards ? incoming <= at(keys_[filled - 1] + lane)
                                                  : incoming < at(keys_[filled - 1] + lane));
          // From the rank where the element belongs on, each rank takes what comes, and hands on what it had.
          for (int rank = moves_any ? 0 : filled; rank < filled; ++rank) {
            const Vector old_key = at(keys_[rank] + lane), old_position = at(positions_[rank] + lane);
            const Vector yields = kBackwards ? incoming <= old_key : incoming < old_key;
            at(keys_[rank] + lane) = yields ? key : old_key;
            at(positions_[rank] + lane) = yields ? position : old_position;
            key = yields ? old_key : incoming;
            position = yields ? old_position : own_position;
          }
          if (filled < k) at(keys_[filled] + lane) = key, at(positions_[filled] + lane) = position;
        }
      }
    });
  }

  const Rows<Word>& rows_;
  const Numbers& lengths_;
  const int k_;
  // Lanes without a row keep an earlier start, which is safe to read.
  int64_t starts_[kLanes]{}, mask_starts_[kLanes]{}, shown_[kLanes];
  alignas(kCacheLineBytes) Signed read_[kColumns][kLanes], keys_[kMostKeptInLanes][kLanes],
      positions_[kMostKeptInLanes][kLanes];
};

}  // namespace

void top_k_in_lanes(const StridedRows& strided, const TopK& task) {
  visit_rows(strided, task.largest, 1, [&]<class Word>(const Rows<Word>& rows) {
    rows.visit_bits([&]<class Bits>(Bits) {
      const auto write = [to = task.selected, padding = task.padding](const auto& tile, int lane,
                                                                      int64_t row) {
        const int k = to.per_row, shown = min<int64_t>(k, tile.shown(lane));
        int64_t at = to.start_of(row);
        for (int rank = 0; rank < k; ++rank, at += to.inner) {
          static_cast<Bits*>(to.values)[at] =
              rank < shown ? tile.template element<Bits>(lane, rank) : padding;
          to.indices.set(at, rank < shown ? tile.position(lane, rank) : -1);
        }
      };
      RowsInLanes<Word>::select(rows, task.selected.per_row, task.lengths, write);
    });
  });
}

void kth_value_in_lanes(const StridedRows& strided, const KthValue& task) {
  visit_rows(strided, false, 1, [&]<class Word>(const Rows<Word>& rows) {
    rows.visit_bits([&]<class Bits>(Bits) {
      const auto write = [to = task.selected, rank = task.rank](const auto& tile, int lane, int64_t row) {
        static_cast<Bits*>(to.values)[row] = tile.template element<Bits>(lane, rank);
        to.indices.set(row, tile.position(lane, rank));
      };
      RowsInLanes<Word>::select(rows, task.rank + 1, {}, write);
    });
  });
}

void quantiles_in_lanes(const StridedRows& strided, const Quantiles& task) {
  visit_rows(strided, false, 1, [&]<class Word>(const Rows<Word>& rows) {
    const QuantileWriter<Word> writer(rows, task);
    RowsInLanes<Word>::select(rows, rows.per_row(), {}, [&](const auto& tile, int lane, int64_t row) {
      const auto bits_at = [&](int rank) {
        return rows.visit_bits(
            [&]<class Bits>(Bits) -> Word { return tile.template element<Bits>(lane, rank); });
      };
      writer.write_from_sorted(
          row, tile.shown(lane), [&](int rank) { return tile.key(lane, rank); }, bits_at);
    });
  });
}

}  // namespace gpuops::select
