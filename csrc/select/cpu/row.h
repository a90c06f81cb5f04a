// Reads rows of any dtype and strides on the CPU. A row comes as batches of keys (see key_loops.h), to one
// thread or to several that each take a part of it.
#pragma once

#include <bit>
#include <vector>

#include "core/key_order.h"
#include "host/threads.h"
#include "select/api.h"
#include "select/cpu/key_loops.h"
#include "select/cpu/tuning.h"

namespace gpuops::select {

template <class Word>
class Row;

// The rows of a call, and how the threads divide them.
template <class Word>
struct Rows : StridedRows {
  bool descending;
  int width;
  int parts;  // This many threads share each row.

  Rows(const StridedRows& strided, bool descending, int parts)
      : StridedRows(strided), descending(descending), width(width_of(values.dtype)), parts(parts) {
    visit_bits([&]<class Bits>(Bits) {
      const KeyOrder<Bits> order(values.dtype, descending);
      sign_ = order.sign, flip_ = order.flip;
    });
  }

  // Finds the offsets in an operand of `count` rows, from row `first` on.
  void find_starts(const Operand& operand, int64_t first, int count, int64_t* starts) const {
    const RowIndex index = locate(first);
    const int even = min<int64_t>(count, row_sizes[0] - index[0]);
    const int64_t start = operand.offset_of(index), step = operand.row_strides[0];
    for (int i = 0; i < even; ++i) starts[i] = start + i * step;
    if (even < count) find_starts(operand, first + even, count - even, starts + even);
  }

  // Calls `f` with an unsigned integer as wide as an element.
  template <class F>
  auto visit_bits(F f) const {
    if constexpr (sizeof(Word) == 8) {
      return f(uint64_t{});
    } else {
      return width == 4 ? f(uint32_t{}) : width == 2 ? f(uint16_t{}) : f(uint8_t{});
    }
  }

  // Calls `f` with the function that makes keys of elements. AVX2 is so slow at 64 bits that those integers
  // get a simpler function of their own.
  template <class Bits, class F>
  void visit_order(F f) const {
    const KeyOrder<Bits> order(values.dtype, descending);
    if constexpr (sizeof(Bits) == 8) {
      if (!is_float(values.dtype)) return f([flip = order.flip](Word element) { return element ^ flip; });
    }
    f(order);
  }

  // Calls `work(begin, end)` on ranges of rows.
  template <class Work>
  void for_each_range(const Work& work) const {
    parts > 1 ? work(0, rows) : parallel_for(rows, ceil_div(kGrain, per_row() + 32), work);
  }

  // Calls `work(row, index)` on each row, for work that reads the row several times.
  template <class Work>
  void for_each_reread(const Work& work) const {
    for_each_range([&](int64_t begin, int64_t end) {
      std::vector<Word> buffer;
      for (int64_t index = begin; index < end; ++index) {
        Row<Word> row(*this, index);
        row.gather_into(buffer);
        work(row, index);
      }
    });
  }

  // Returns the greatest key that an element can have. Among rising floats, it is the key of NaN.
  Word last_key() const { return ~Word(0) >> 8 * (sizeof(Word) - width); }

  // Returns the value of the elements that have this key.
  double value_at(Word key) const {
    const Word centred = key ^ flip_;
    // Signs come in any order, so this is arithmetic and not a branch.
    const Word negative = Word(0) - (centred < sign_);
    return decode<double>(values.dtype, (((centred - sign_) ^ negative) - negative) | (sign_ & negative));
  }

 private:
  Word sign_, flip_;
};

// Calls `f` with the Rows whose Word holds the keys of this dtype.
template <class F>
void visit_rows(const StridedRows& rows, bool descending, int parts, const F& f) {
  if (width_of(rows.values.dtype) == 8) return f(Rows<uint64_t>(rows, descending, parts));
  f(Rows<uint32_t>(rows, descending, parts));
}

template <class Word>
class Row {
 public:
  int64_t length;  // Lowering this hides the end of the row.

  Row(const Rows<Word>& rows, int64_t row) : length(rows.per_row()), rows_(rows) {
    const RowIndex index = rows.locate(row);
    offset_ = rows.values.offset_of(index);
    if (rows.mask.data) mask_ = static_cast<const uint8_t*>(rows.mask.data) + rows.mask.offset_of(index);
  }

  int parts() const { return rows_.parts; }

  // Prepares for several reads. If the row is strided or masked, and a copy for each thread takes little
  // memory, this copies its keys to `buffer`, and later reads come from there. The copy leaves out masked
  // elements, and so shifts the positions.
  void gather_into(std::vector<Word>& buffer) {
    const bool is_small = length <= kLongestCopiedRow || rows_.rows >= 8 * thread_count();
    if ((rows_.values.stride == 1 && !mask_) || parts() > 1 || !is_small) return;
    buffer.resize(length);
    length = read(0, length, buffer.data());
    gathered_ = buffer.data();
  }

  // These two return the bits of an element. The row must be one run.
  template <class Bits>
  Bits element(int64_t index) const {
    return static_cast<const Bits*>(rows_.values.data)[offset_ + index * rows_.values.stride];
  }

  Word bits_at(int64_t index) const {
    return rows_.visit_bits([&]<class Bits>(Bits) -> Word { return element<Bits>(index); });
  }

  // Writes the keys of `count` elements, without those that the mask hides, and returns how many it wrote.
  GPUOPS_COLD int read(int64_t first, int count, Word* keys) const {
    if (gathered_) return std::copy_n(gathered_ + first, count, keys) - keys;
    int64_t run = rows_.runs > 1 && first > 0 ? first / rows_.run_length : 0;
    Word* end = keys;
    for (first -= run * rows_.run_length; count > 0; ++run, first = 0) {
      const int size = min<int64_t>(count, rows_.run_length - first);
      rows_.visit_bits([&]<class Bits>(Bits) { read_run<Bits>(run, first, size, end); });
      end += mask_ ? drop_hidden(run, first, size, end) : size;
      count -= size;
    }
    return end - keys;
  }

  // Calls `visit(part, first, keys, count)` on every batch. Each part has a thread, which takes its batches
  // in order. `visit` may overwrite the keys.
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    const auto read_parts = [&](int64_t part, int64_t end_part) {
      alignas(kCacheLineBytes) Word keys[kBatch];  // No vector then straddles two cache lines.
      for (; part < end_part; ++part) {
        const int64_t end = start_of(part + 1);
        for (int64_t first = start_of(part); first < end; first += kBatch)
          visit(part, first, keys, read(first, min(end - first, kBatch), keys));
      }
    };
    parts() == 1 ? read_parts(0, 1) : parallel_for(parts(), 1, read_parts);
  }

  // Calls `add(total, keys, count)` on every batch, with a Total for each part, and returns their sum.
  template <class Total, class Add>
  Total reduce(const Add& add) const {
    Total total{};
    std::vector<Total> others(parts() - 1);
    for_each_batch([&](int part, int64_t, Word* keys, int count) {
      add(part == 0 ? total : others[part - 1], keys, count);
    });
    for (const Total& other : others) total += other;
    return total;
  }

 private:
  int64_t start_of(int part) const {
    return parts() == 1 ? part * length : part_start(length, parts(), part);
  }

  template <class Bits>
  void read_run(int64_t run, int64_t first, int count, Word* keys) const {
    const int64_t stride = rows_.values.stride;
    const Bits* elements = static_cast<const Bits*>(rows_.values.data) + offset_ +
                           run * rows_.values.run_stride + first * stride;
    rows_.template visit_order<Bits>([&](auto key_of) {
      vectorised([=] {
        if (stride == 1) {
          for (int i = 0; i < count; ++i) keys[i] = key_of(elements[i]);
        } else {
          for (int i = 0; i < count; ++i) keys[i] = elements[i * stride];
          for (int i = 0; i < count; ++i) keys[i] = key_of(keys[i]);
        }
      });
    });
  }

  int drop_hidden(int64_t run, int64_t first, int count, Word* keys) const {
    const int64_t stride = rows_.mask.stride;
    const uint8_t* mask = mask_ + run * rows_.mask.run_stride + first * stride;
    int shown = 0;
    for (int i = 0; i < count; ++i) {
      keys[shown] = keys[i];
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
