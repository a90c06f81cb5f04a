// What op.cpp asks of a backend. All inputs are flat and contiguous.
#pragma once

#include "core/context.h"
#include "core/dtype.h"
#include "core/padded_output.h"

namespace gpuops::compact {

// Any comparison with a constant, as a test of an element's bits: it is then one kernel for each width.
// Floats of each sign are in order as integers, so the answer flips four times at most as the bits rise.
// Bytes are integers, and for those it flips twice.
template <class Bits>
struct Comparison {
  static constexpr int kFlips = sizeof(Bits) == 1 ? 2 : 4;

  Bits flips_above[kFlips];  // Spare ones have all bits set.
  uint32_t is_zero_kept;

  GPUOPS_HD bool operator()(Bits bits) const {
    bool is_kept = is_zero_kept;
    for (const Bits flip : flips_above) is_kept ^= bits > flip;
    return is_kept;
  }

  // For bytes, four at a time: the top bit of each says whether it passes.
  GPUOPS_HD uint32_t of_bytes(uint32_t word) const {
    constexpr uint32_t kOnes = 0x01010101, kTopBits = 0x80 * kOnes;
    uint32_t passing = is_zero_kept ? kTopBits : 0;
    for (const uint32_t flip : flips_above) {
      // Each top bit is the carry out of byte + ~flip.
      const uint32_t other = (255 - flip) * kOnes, low_sum = (word & ~kTopBits) + (other & ~kTopBits);
      passing ^= (word & other) | (low_sum & (word | other));
    }
    return passing & kTopBits;
  }
};

// An output of size 0 only counts.
template <class Bits>
void select(Context&, const Bits* input, int64_t length, Comparison<Bits>, bool is_stable,
            const PaddedOutput&, int64_t* count);

struct Mask {
  const uint8_t* bytes;
  int64_t length;
};

GroupOffsets count_kept(Context&, Mask, int64_t* total);
void gather_rows(Context&, Mask, GroupOffsets, const void* rows, int64_t row_bytes, const PaddedOutput&);
void gather_positions(Context&, Mask, GroupOffsets, const PaddedOutput&);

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

GroupOffsets sum_counts(Context&, const Counts&, int64_t* total);
void expand(Context&, const Counts&, GroupOffsets, int64_t size, int64_t* owners, int64_t* ranks);

}  // namespace gpuops::compact
