// Comparing slices, and packing their leading columns into one integer.
#pragma once

#include "unique/unique.h"

namespace gpuops::unique {

// A column that varies takes a bit at least, so later ones would seldom fit.
constexpr int kMostPackedColumns = 64;

// What is known of the places in a column. Cleared, it has seen nothing.
struct ColumnRange {
  uint64_t inverted_least, greatest;
  uint64_t ones, zeros;  // The bits that some place has set, and those that some has clear.

  GPUOPS_HD void add(uint64_t place) { merge({~place, place, place, ~place}); }

  GPUOPS_HD void merge(ColumnRange other) {
    inverted_least = max(inverted_least, other.inverted_least), greatest = max(greatest, other.greatest);
    ones |= other.ones, zeros |= other.zeros;
  }

  // Distances from the least place differ only in bits [low_bit, high_bit). Floats that hold small integers
  // have many bits below those.
  GPUOPS_HD int high_bit() const { return bit_width(greatest - ~inverted_least); }
  GPUOPS_HD int low_bit() const { return max(bit_width(ones & zeros & -(ones & zeros)) - 1, 0); }
};

// What a key keeps of a column: `kept` bits of the distance from its least place, above the `dropped`.
struct ColumnField {
  int64_t offset;
  uint64_t least;
  int kept, dropped;
};

template <class Bits>
struct SlicesOf {
  using Word = Register<Bits>;

  KeysOf<Bits> elements;
  int64_t outer, length, inner;

  explicit SlicesOf(const Slices& slices)
      : elements(slices), outer(slices.outer), length(slices.length), inner(slices.inner) {}

  GPUOPS_HD int packed_columns() const { return min(outer * inner, kMostPackedColumns); }
  GPUOPS_HD int64_t offset_of(int column) const { return column / inner * length * inner + column % inner; }
  GPUOPS_HD Word place(int64_t slice, int64_t offset) const { return elements.place(slice * inner + offset); }

  // Negative if slice `a` comes first, and 0 if they tie. With `kTellsNansApart`, NaNs that stand alone do
  // not.
  template <bool kTellsNansApart = false>
  GPUOPS_HD int compare(int64_t a, int64_t b) const {
    for (int64_t plane = 0; plane < outer * length * inner; plane += length * inner) {
      for (int64_t offset = plane; offset < plane + inner; ++offset) {
        const Word left = place(a, offset), right = place(b, offset);
        if (left != right || (kTellsNansApart && elements.stands_alone(left))) return left < right ? -1 : 1;
      }
    }
    return 0;
  }

  // For i > 0.
  GPUOPS_HD bool is_head(int64_t i, const uint64_t* sorted, Order order) const {
    return (sorted && sorted[i] != sorted[i - 1]) || compare<true>(order[i - 1], order[i]) != 0;
  }
};

template <class F>
void visit_slices(const Slices& slices, F f) {
  visit_width(width_of(slices.dtype), [&]<class Bits>(Bits) { f(SlicesOf<Bits>(slices)); });
}

class Packing {
 public:
  // Returns whether equal keys will mean equal slices.
  template <class Bits>
  GPUOPS_HD bool lay_out(const SlicesOf<Bits>& slices, const ColumnRange* ranges) {
    bool is_exact = slices.packed_columns() == slices.outer * slices.inner;
    const int most_bits = slices.elements.order.infinity == 0 ? 1 : 64;  // A bool has two places.
    count_ = 0;
    for (int column = 0, room = 64; column < slices.packed_columns(); ++column) {
      const ColumnRange range = ranges[column];
      const int high = range.high_bit(), bits = min(high - range.low_bit(), most_bits),
                kept = min(bits, room);
      if (kept > 0) fields_[count_++] = {slices.offset_of(column), ~range.inverted_least, kept, high - kept};
      room -= kept;
      is_exact &= kept == bits && !slices.elements.stands_alone(range.greatest);
    }
    return is_exact;
  }

  template <class Bits>
  GPUOPS_HD uint64_t key_of(const SlicesOf<Bits>& slices, int64_t slice) const {
    uint64_t key = 0;
    for (int i = 0; i < count_; ++i) {
      const ColumnField& field = fields_[i];
      key = key << field.kept % 64 | (slices.place(slice, field.offset) - field.least) >> field.dropped;
    }
    return key;
  }

 private:
  ColumnField fields_[kMostPackedColumns];
  int count_;
};

}  // namespace gpuops::unique
