// What op.cpp asks of a backend. All inputs are flat and contiguous.
#pragma once

#include "core/context.h"
#include "core/dtype.h"

namespace gpuops::compact {

// Room for `size` rows. Those that get nothing are padded with `fill`, one element repeated to 16 bytes.
struct Output {
  void* data = nullptr;
  int64_t size = 0;
  Vec<uint64_t, 2> fill{};
};

// Any comparison with a constant, as a test of an element's bits: it is then one kernel for each width.
// Floats of each sign are in order as integers, so the answer flips four times at most as the bits rise.
// Bytes are integers, and for those it flips twice.
template <class Bits>
struct Selection {
  static constexpr int kFlips = sizeof(Bits) == 1 ? 2 : 4;

  Bits flips_above[kFlips];  // Spare ones have all bits set.
  uint32_t is_zero_kept;

  GPUOPS_HD bool operator()(Bits bits) const {
    bool is_kept = is_zero_kept;
    for (const Bits flip : flips_above) is_kept ^= bits > flip;
    return is_kept;
  }
};

// An output of size 0 only counts.
template <class Bits>
void select(Context&, const Bits* input, int64_t length, Selection<Bits>, bool is_stable, const Output&,
            int64_t* count);

// Where the outputs of each group of items start. How items are grouped is the backend's own affair.
struct Offsets {
  const int64_t* starts;
  int64_t groups;
  const int64_t* total;
};

struct Mask {
  const uint8_t* bytes;
  int64_t length;
};

Offsets count_kept(Context&, Mask, int64_t* total);
void gather_rows(Context&, Mask, Offsets, const void* rows, int64_t row_bytes, const Output&);
void gather_positions(Context&, Mask, Offsets, const Output&);

// A sum of counts that stops at the greatest int64. It stays in order whatever the counts are.
struct Saturating {
  uint64_t value;

  GPUOPS_HD Saturating operator+(Saturating other) const { return {min(value + other.value, INT64_MAX)}; }
};

struct Counts {
  const void* data;
  int64_t length;
  int width;
  uint64_t most,
      beyond;  // Bits above `most` stand for the count `beyond`: negative numbers for 0, and so on.

  GPUOPS_HD Saturating of(uint64_t bits) const { return {bits <= most ? bits : beyond}; }
};

Offsets sum_counts(Context&, const Counts&, int64_t* total);
void expand(Context&, const Counts&, Offsets, int64_t size, int64_t* owners, int64_t* ranks);

}  // namespace gpuops::compact
