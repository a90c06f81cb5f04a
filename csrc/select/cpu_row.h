// A row as the CPU reads it: a batch of places at a time, by one thread or by several.
#pragma once

#include <bit>
#include <vector>

#include "core/key_order.h"
#include "host/threads.h"
#include "select/cpu_places.h"
#include "select/select.h"

namespace gpuops::select {

constexpr int kBatch = 1024;

// Calls `f` with the Word that holds a dtype's places.
template <class F>
void visit_word(DType dtype, F f) {
  width_of(dtype) == 8 ? f(uint64_t{}) : f(uint32_t{});
}

// The rows of a call, and how the threads divide them.
template <class Word>
struct Rows : StridedRows {
  bool descending;
  int width;
  int parts = 1;  // Of each row.

  Rows(const StridedRows& strided, bool descending)
      : StridedRows(strided), descending(descending), width(width_of(values.dtype)) {
    visit_key([&]<class Key>(Key) {
      const KeyOrder<Key> order(values.dtype, descending);
      sign_ = order.sign, flip_ = order.flip;
    });
  }

  // With few long rows, threads share each.
  void choose_parts() {
    const int threads = threads_for(per_row() / 2);
    if (!prefers("select.threads.share_rows", threads > 1 && rows < 4 * threads))
      return settle_for("select.threads.own_rows");
    parts = max(threads, 2);
  }

  // The offsets of `count` rows in an operand.
  void find_starts(const Operand& operand, int64_t first, int count, int64_t* starts) const {
    const RowIndex index = locate(first);
    const int even = min<int64_t>(count, row_sizes[0] - index[0]);
    const int64_t start = operand.offset_of(index), step = operand.row_strides[0];
    for (int i = 0; i < even; ++i) starts[i] = start + i * step;
    if (even < count) find_starts(operand, first + even, count - even, starts + even);
  }

  template <class F>
  auto visit_key(F f) const {
    if constexpr (sizeof(Word) == 8) {
      return f(uint64_t{});
    } else {
      return width == 4 ? f(uint32_t{}) : width == 2 ? f(uint16_t{}) : f(uint8_t{});
    }
  }

  // Calls `f` with the function from keys to places. AVX2 is slow enough at 64 bits for integers to want
  // their own.
  template <class Key, class F>
  void visit_order(F f) const {
    const KeyOrder<Key> order(values.dtype, descending);
    if constexpr (sizeof(Key) == 8) {
      if (!is_float(values.dtype)) return f([flip = order.flip](Word key) { return key ^ flip; });
    }
    f(order);
  }

  // Calls `work(begin, end)` on ranges of rows.
  template <class Work>
  void for_each_range(const Work& work) const {
    parts > 1 ? work(0, rows) : parallel_for(rows, ceil_div(kGrain, per_row() + 32), work);
  }

  // The value of the keys that have a place.
  double value_at(Word place) const {
    const Word centred = place ^ flip_;
    // Signs come in any order, so this is arithmetic and not a branch.
    const Word negative = Word(0) - (centred < sign_);
    return decode<double>(values.dtype, (((centred - sign_) ^ negative) - negative) | (sign_ & negative));
  }

 private:
  Word sign_, flip_;
};

template <class Word>
class Row {
 public:
  int64_t length;  // Lowering it hides the rest.

  Row(const Rows<Word>& rows, int64_t row) : length(rows.per_row()), rows_(rows) {
    const RowIndex index = rows.locate(row);
    offset_ = rows.values.offset_of(index);
    if (rows.mask.data) mask_ = static_cast<const uint8_t*>(rows.mask.data) + rows.mask.offset_of(index);
  }

  int parts() const { return rows_.parts; }

  // For work that reads the row several times. If it is scattered, and copies take little memory, later
  // reads come from one in `room`. Under a mask, that moves the positions.
  void gather_into(std::vector<Word>& room) {
    const bool is_small = length <= 1 << 17 || rows_.rows >= 8 * thread_count();
    if ((rows_.values.stride == 1 && !mask_) || parts() > 1 || !is_small) return;
    room.resize(length);
    length = read(0, length, room.data());
    gathered_ = room.data();
  }

  // For a row of one run.
  template <class Key>
  Key key(int64_t index) const {
    return static_cast<const Key*>(rows_.values.data)[offset_ + index * rows_.values.stride];
  }

  // Writes the places of `count` elements, less any that the mask hides, and returns how many.
  GPUOPS_COLD int read(int64_t first, int count, Word* places) const {
    if (gathered_) return std::copy_n(gathered_ + first, count, places) - places;
    int64_t run = rows_.runs > 1 && first > 0 ? first / rows_.run_length : 0;
    Word* end = places;
    for (first -= run * rows_.run_length; count > 0; ++run, first = 0) {
      const int size = min<int64_t>(count, rows_.run_length - first);
      rows_.visit_key([&]<class Key>(Key) { read_run<Key>(run, first, size, end); });
      end += mask_ ? drop_hidden(run, first, size, end) : size;
      count -= size;
    }
    return end - places;
  }

  // Calls `visit(part, first, places, count)` on every batch: in order within a part, and parts side by side.
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    const auto read_parts = [&](int64_t part, int64_t end_part) {
      for (Word places[kBatch]; part < end_part; ++part) {
        const int64_t end = start_of(part + 1);
        for (int64_t first = start_of(part); first < end; first += kBatch)
          visit(part, first, places, read(first, min(end - first, kBatch), places));
      }
    };
    parts() == 1 ? read_parts(0, 1) : parallel_for(parts(), 1, read_parts);
  }

  // Calls `add(total, places, count)` on every batch, with a Total for each part, and merges those.
  template <class Total, class Add>
  Total reduce(const Add& add) const {
    Total total{};
    std::vector<Total> others(parts() - 1);
    for_each_batch([&](int part, int64_t, Word* places, int count) {
      add(part == 0 ? total : others[part - 1], places, count);
    });
    for (const Total& other : others) total += other;
    return total;
  }

 private:
  int64_t start_of(int part) const {
    return parts() == 1 ? part * length : part_start(length, parts(), part);
  }

  template <class Key>
  void read_run(int64_t run, int64_t first, int count, Word* places) const {
    const int64_t stride = rows_.values.stride;
    const Key* keys =
        static_cast<const Key*>(rows_.values.data) + offset_ + run * rows_.values.run_stride + first * stride;
    rows_.template visit_order<Key>([&](auto place_of) {
      vectorised([=] {
        if (stride == 1) {
          for (int i = 0; i < count; ++i) places[i] = place_of(keys[i]);
        } else {
          for (int i = 0; i < count; ++i) places[i] = keys[i * stride];
          for (int i = 0; i < count; ++i) places[i] = place_of(places[i]);
        }
      });
    });
  }

  int drop_hidden(int64_t run, int64_t first, int count, Word* places) const {
    const int64_t stride = rows_.mask.stride;
    const uint8_t* mask = mask_ + run * rows_.mask.run_stride + first * stride;
    int shown = 0;
    for (int i = 0; i < count; ++i) {
      places[shown] = places[i];
      shown += mask[i * stride] != 0;
    }
    return shown;
  }

  const Rows<Word>& rows_;
  int64_t offset_;
  const uint8_t* mask_ = nullptr;
  const Word* gathered_ = nullptr;
};

}  // namespace gpuops::select
