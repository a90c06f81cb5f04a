// Comparing slices, and packing their leading columns into one integer.
//
// One read finds the range of each column. A packed key then keeps of each column only the bits in which its
// values differ, for as many columns as fit in 64 bits. Voxel coordinates and edge lists fit whole, and are
// then ranked like single integers. Otherwise the packed keys are sorted, and whole slices break their ties.
#pragma once

#include "unique/steps.h"

namespace gpuops::unique {

// A column that varies takes a bit at least, so later ones would seldom fit.
constexpr int kMostPackedColumns = 64;

// What is known of the ordered keys in a column. When it is all zeros, it has seen nothing.
struct ColumnRange {
  uint64_t inverted_least, greatest;
  uint64_t ones, zeros;  // The bits that are set in some key, and those that are clear in some key.

  GPUOPS_HD void add(uint64_t ordered) { merge({~ordered, ordered, ordered, ~ordered}); }

  GPUOPS_HD void merge(ColumnRange other) {
    inverted_least = max(inverted_least, other.inverted_least), greatest = max(greatest, other.greatest);
    ones |= other.ones, zeros |= other.zeros;
  }

  // Distances from the least key differ only in bits [low_bit, high_bit). Floats that hold small integers
  // have many bits below those.
  GPUOPS_HD int high_bit() const { return bit_width(greatest - ~inverted_least); }
  GPUOPS_HD int low_bit() const { return max(bit_width(ones & zeros & -(ones & zeros)) - 1, 0); }
};

// A packed key keeps `kept` bits of a column's distance from its least key, above the `dropped` lowest bits.
struct ColumnField {
  int64_t offset;
  uint64_t least;
  int kept, dropped;
};

template <class Bits>
struct TypedSlices {
  using Word = Register<Bits>;

  TypedKeys<Bits> elements;
  int64_t outer, length, inner;

  explicit TypedSlices(const Slices& slices)
      : elements(slices), outer(slices.outer), length(slices.length), inner(slices.inner) {}

  GPUOPS_HD int packed_columns() const { return min(outer * inner, kMostPackedColumns); }
  GPUOPS_HD int64_t offset_of(int column) const { return column / inner * length * inner + column % inner; }
  GPUOPS_HD Word ordered_at(int64_t slice, int64_t offset) const {
    return elements.ordered_at(slice * inner + offset);
  }

  // The result is negative if slice `a` comes first, and 0 if the two tie. With `kTellsNansApart`, NaNs that
  // stand alone do not tie.
  template <bool kTellsNansApart = false>
  GPUOPS_HD int compare(int64_t a, int64_t b) const {
    for (int64_t plane = 0; plane < outer * length * inner; plane += length * inner) {
      for (int64_t offset = plane; offset < plane + inner; ++offset) {
        const Word left = ordered_at(a, offset), right = ordered_at(b, offset);
        if (left != right || (kTellsNansApart && elements.stands_alone(left))) return left < right ? -1 : 1;
      }
    }
    return 0;
  }

  // Whether the i-th sorted slice differs from the one before it. `i` is above 0.
  GPUOPS_HD bool is_head(int64_t i, const uint64_t* sorted, Order order) const {
    return (sorted && sorted[i] != sorted[i - 1]) || compare<true>(order[i - 1], order[i]) != 0;
  }
};

template <class F>
void visit_slices(const Slices& slices, F f) {
  visit_width(width_of(slices.dtype), [&]<class Bits>(Bits) { f(TypedSlices<Bits>(slices)); });
}

class Packing {
 public:
  // Returns whether equal keys will mean equal slices.
  template <class Bits>
  GPUOPS_HD bool lay_out(const TypedSlices<Bits>& slices, const ColumnRange* ranges) {
    bool is_exact = slices.packed_columns() == slices.outer * slices.inner;
    const int most_bits = slices.elements.order.infinity == 0 ? 1 : 64;  // A bool has two values.
    count_ = 0;
    for (int column = 0, bits_left = 64; column < slices.packed_columns(); ++column) {
      const ColumnRange range = ranges[column];
      const int high = range.high_bit(), bits = min(high - range.low_bit(), most_bits),
                kept = min(bits, bits_left);
      if (kept > 0) fields_[count_++] = {slices.offset_of(column), ~range.inverted_least, kept, high - kept};
      bits_left -= kept;
      is_exact &= kept == bits && !slices.elements.stands_alone(range.greatest);
    }
    return is_exact;
  }

  template <class Bits>
  GPUOPS_HD uint64_t key_of(const TypedSlices<Bits>& slices, int64_t slice) const {
    uint64_t key = 0;
    for (int i = 0; i < count_; ++i) {
      const ColumnField& field = fields_[i];
      key = key << field.kept % 64 | (slices.ordered_at(slice, field.offset) - field.least) >> field.dropped;
    }
    return key;
  }

 private:
  ColumnField fields_[kMostPackedColumns];
  int count_;
};

}  // namespace gpuops::unique
