// What op.cpp asks of a backend. All inputs are flat. But for Items and a RowSource, they are contiguous.
#pragma once

#include "compact/comparison.h"
#include "compact/row_source.h"
#include "core/context.h"
#include "core/mailbox.h"
#include "core/padded_output.h"

namespace gpuops::compact {

// A tensor's elements, in row-major order. An expanded view stores each repeated element only once.
struct Items {
  const void* data;
  int64_t length;
  // Where each element lies, or null if they are contiguous. The innermost stride is 0 or 1.
  const Dimensions* expansion;
};

// `known`, or if that depends on a constant on the GPU, what is `held` there.
template <class Bits>
struct Test {
  Comparison<Bits> known;
  const Comparison<Bits>* held;
};

template <class Bits>
Test<Bits> test_on_gpu(Context&, Condition<Bits>, Constant);

// An output of size 0 only counts.
template <class Bits>
void select(Context&, Items input, Test<Bits>, bool is_stable, const PaddedOutput&, int64_t* count);

// Bytes, of which all but 0 are true.
using Mask = Items;

// keep[i] says whether element i has any of `bits` set.
void mask_nonzero(Context&, const void* input, int64_t length, int width, uint64_t bits, uint8_t* keep);

// Turns a flat, row-major position into an index along one dimension.
class Axis {
 public:
  Axis() = default;
  Axis(uint64_t stride, uint64_t size, uint64_t elements)
      : stride_(stride, elements), size_(size, elements) {}

  GPUOPS_HD int64_t index_of(uint64_t position) const { return size_.remainder(stride_.quotient(position)); }

  // The same for going through the dimensions from the last. It leaves the position among those before this
  // one.
  template <class Position>
  GPUOPS_HD Position take_index(Position& position) const {
    const Position outer = size_.quotient(position), index = position - outer * Position(size_.value());
    position = outer;
    return index;
  }

 private:
  Divisor stride_, size_;
};

struct Axes {
  static constexpr int kMost = 64;

  int64_t count;
  Axis axes[kMost];
};

GroupOffsets count_kept(Context&, Mask, CountTarget total);
void gather_rows(Context&, Mask, GroupOffsets, const void* rows, int64_t row_bytes, const PaddedOutput&);
void gather_positions(Context&, Mask, GroupOffsets, const PaddedOutput&);
void gather_coordinates(Context&, Mask, GroupOffsets, const Axes&, const PaddedOutput&);
void copy_rows(Context&, const RowSource&, const int64_t* positions, const PaddedOutput&);

// A sum of counts that stops at the greatest int64. It stays in order whatever the counts are.
struct Saturating {
  uint64_t value;

  GPUOPS_HD Saturating operator+(Saturating other) const { return {min(value + other.value, INT64_MAX)}; }
};

struct Counts {
  Items items;
  int width;
  uint64_t most,
      beyond;  // Bits above `most` stand for the count `beyond`: negative numbers for 0, and so on.

  GPUOPS_HD Saturating of(uint64_t bits) const { return {bits <= most ? bits : beyond}; }
};

GroupOffsets sum_counts(Context&, const Counts&, CountTarget total);
void expand(Context&, const Counts&, GroupOffsets, int64_t size, int64_t* owners, int64_t* ranks);

}  // namespace gpuops::compact
