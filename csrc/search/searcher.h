// The rules of a search in sorted rows that the CPU and the GPU share.
//
// Each value becomes a *bound*, and its position is the number of keys in its row that are below the bound.
// So no search needs to know about the side, NaNs, or the dtype of the values.
#pragma once

#include "search/keys.h"

namespace gpuops::search {

template <class Word>
struct Bound {
  Word key;
  bool passes_all;  // The bound would be one above the greatest word. The position is the row's length.
};

template <class Bits>
struct Searcher : Search {
  using Word = Register<Bits>;

  Keys<Bits> keys;
  int value_width;

  explicit Searcher(const Search& search)
      : Search(search), keys(sorted.dtype), value_width(width_of(values.dtype)) {}

  GPUOPS_HD int64_t value_count() const { return rows * values.length; }
  GPUOPS_HD bool is_mixed() const { return values.dtype != sorted.dtype; }
  GPUOPS_HD const Bits* row(int64_t index) const {
    return static_cast<const Bits*>(sorted.data) + index * sorted.length;
  }

  // For a value that has the dtype of the rows, or that lies on `side` of one that does.
  GPUOPS_HD Bound<Word> bound_of(Bits value, int side = 0) const {
    const Word key = keys(value);
    const bool passes_key = side + right > 0, passes_all = passes_key & (key == ~Word(0));
    return {key + passes_key - passes_all, passes_all};
  }

  // For a value of any dtype, at a much greater cost.
  GPUOPS_HD Bound<Word> bound_of_any(uint64_t value) const {
    const Neighbour neighbour = neighbour_in(sorted.dtype, values.dtype, value);
    return bound_of(neighbour.bits, neighbour.side);
  }

  // Goes through the values `first`, `first + step` and so on of one row, up to `end`, and gives each the
  // position that torch would. torch's search follows the row's right edge until it turns left. If it has
  // met no NaN by then, it never will. If it has, it runs on to the end.
  GPUOPS_HD void pass_nans(int64_t row_index, int64_t first, int64_t step, int64_t end) const {
    const Bits* elements = row(row_index);
    const int64_t length = sorted.length;
    if (length == 0 || !keys.is_nan(elements[length - 1])) return;
    int64_t last_turn = -1;
    for (int64_t probe = length / 2; !keys.is_nan(elements[probe]); probe += 1 + (length - probe - 1) / 2)
      last_turn = probe;
    const Indices of_row = positions.from(row_index * values.length);
    for (int64_t i = first; i < end; i += step) {
      if (of_row[i] > last_turn) of_row.set(i, length);
    }
  }
};

}  // namespace gpuops::search
