// The arithmetic of expand_counts.
#pragma once

#include "core/dtype.h"

namespace gpuops::compact {

// A sum of counts that stops at the greatest int64. So offsets never fall, whatever the counts are.
struct Saturating {
  uint64_t value;

  GPUOPS_HD Saturating operator+(Saturating other) const { return {min(value + other.value, INT64_MAX)}; }
};

// Reads a count from the bits of an integer, so that one kernel serves all the dtypes of a width.
class CountDecoder {
 public:
  explicit CountDecoder(DType dtype) {
    const int value_bits =
        dtype == DType::kBool ? 1 : min(8 * width_of(dtype) - is_signed_integer(dtype), 63);
    most_ = (uint64_t(1) << value_bits) - 1;
    beyond_ = is_signed_integer(dtype) ? 0 : most_;
  }

  GPUOPS_HD Saturating operator()(uint64_t bits) const { return {bits <= most_ ? bits : beyond_}; }

 private:
  // Greater bits are a negative number, which counts as 0, or else a true bool or a huge uint64.
  uint64_t most_, beyond_;
};

}  // namespace gpuops::compact
