// The stable sorts, on pointers.
//
// The order is that of torch.sort: -0 ties with +0, and all NaNs tie and are greatest. Keys come out with the
// bits that they went in with. This sorts one row of ids below 2^20, and finds the position that each had:
//
//   sort::Keys keys = sort::one_row(ids, sorted_ids, DType::kUInt32, count);
//   keys.end_bit = 20;
//   sort::sort_rows(context, keys, sort::positions_into({order, sizeof(int32_t)}));
//
// All arrays are contiguous, on the context's device, and aligned to the size of their elements. No output
// may overlap an input or another output. Inputs are only read. Any size may be 0. No entry checks its
// arguments or waits for the GPU, and each frees its scratch before it returns.
#pragma once

#include <span>

#include "core/digits.h"
#include "core/entry.h"
#include "core/indices.h"
#include "core/rows.h"
#include "core/segments.h"

namespace gpuops::sort {

// The keys of a sort, and the order that is wanted.
struct Keys {
  const void* input;
  void* output;  // Receives the sorted keys. It is needed even if only the payload is wanted.
  DType dtype;
  EvenRows rows;
  bool descending;

  // Only the bits [begin_bit, end_bit) of the ordered keys count. Floats and bools need all their bits.
  int begin_bit, end_bit;

  // An optional flag on the GPU, for a caller that learns only there whether it needs the sort. If the flag
  // is 0, the kernels for long rows exit at once, and the outputs are unspecified.
  const int32_t* needed = nullptr;

  int bits() const { return end_bit - begin_bit; }

  // Extracts `bits` of the bits that count, from the `low`-th of them on.
  template <class Key>
  BitField<Key> field(int low, int bits) const {
    return BitField<Key>({dtype, descending}, begin_bit + low, bits);
  }

  // Extracts all the bits that count.
  template <class Key>
  BitField<Key> field() const {
    return field<Key>(0, bits());
  }
};

// Describes one row that is sorted by all its bits.
inline Keys one_row(const void* input, void* output, DType dtype, int64_t length, bool descending = false) {
  return {input, output, dtype, {1, length}, descending, 0, 8 * width_of(dtype)};
}

// A word that moves with each key. `Payload{}` is none.
struct Payload {
  const void* input = nullptr;  // If null, the word is the key's position in its row, which must fit it.
  void* output = nullptr;
  int width = 0;  // The bytes of a word: 4 or 8, or 0 if there is no output.
};

inline Payload positions_into(Indices order) { return {nullptr, order.data, order ? order.width : 0}; }

// Sorts each row.
inline Entry<void(Context&, const Keys&, const Payload&)> sort_rows{"sort", "sort_rows"};

// Sorts along a dimension that need not be the last. All arrays have the shape [slabs, rows.length, stride],
// each column of a slab is a row, and `rows.count` is `slabs * stride`.
inline Entry<void(Context&, const Keys&, int64_t stride, const Payload&)> sort_columns{"sort",
                                                                                       "sort_columns"};

// An item of any size for each key. The output must be aligned to 16 bytes, and the input need not be.
struct Values {
  const void* input;
  void* output;
  int64_t item_bytes;
};

// Does what sort_columns does, and puts any number of arrays into the same order.
inline Entry<void(Context&, const Keys&, int64_t stride, std::span<const Values>)> sort_with_values{
    "sort", "sort_with_values"};

// Sets output[row][i] = input[row][order[row][i]], in rows that are laid out as for sort_columns. `order`
// holds positions in the row, which are read as unsigned.
inline Entry<void(Context&, EvenRows, int64_t stride, ConstIndices order, const Values&)> gather_rows{
    "sort", "gather_rows"};

// Sorts each segment of ragged rows by itself, and copies the keys that are in no segment. `Keys` must be
// one_row() of all the elements. `order` receives the position in that row that each sorted key had. On the
// CPU the offsets must not fall. If they fall on a GPU, the outputs are unspecified.
inline Entry<void(Context&, const Keys&, const Segments&, Indices order)> sort_segments{"sort",
                                                                                        "sort_segments"};

// One of the keys of a lexicographic sort.
struct LexicalKey {
  const void* data;
  DType dtype;
  bool descending;
};

constexpr int kBytesOfLexicalPass = 8;

// Makes one pass of a lexicographic sort of `count` elements, in which the last key decides first. The pass
// takes as many of the first keys as fit in kBytesOfLexicalPass together, and returns their number. It sorts
// `order` by them into `refined`, of the same width. The first pass has no `order`, and each later pass gets
// the keys that are left and the result of the pass before.
inline Entry<int(Context&, std::span<const LexicalKey>, int64_t count, ConstIndices order, Indices refined)>
    refine_order{"sort", "refine_order"};

constexpr int64_t kMostGroups = 1 << 30;

// Ids, and the results of grouping them. The results must be wide enough to hold `count`.
struct Grouping {
  const void* ids;
  DType dtype;  // An integer type, or bool.
  int64_t count;
  uint32_t size;    // The groups are the ids in [0, size). There are at most kMostGroups.
  Indices order;    // [count]: the positions of each id in turn, rising, and then those in no group.
  Indices counts;   // [size]
  Indices offsets;  // [size + 1]: where each group starts in `order`, and where the last one ends.
  Indices inverse;  // [count], optional: where each position is in `order`.
};

inline Entry<void(Context&, const Grouping&)> group_by{"sort", "group_by"};

}  // namespace gpuops::sort
