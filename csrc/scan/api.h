// Prefix sums on pointers.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/segments.h"

namespace gpuops::scan {

// Strides count elements.
struct Strides {
  int64_t outer, length, inner;
};

// A scan along the middle dimension of an array of shape [outer, length, inner]. Each of the `outer * inner`
// lines along that dimension is scanned by itself. A line is called a row if `inner` is 1, and else a column.
struct Scan {
  // The output is contiguous, and starts on a 16-byte boundary. It may be the input, if the dtypes are equal.
  const void* input;
  void* output;
  DType input_dtype, output_dtype;
  int64_t outer, length, inner;  // Each is at least 1.

  // Only the CPU takes an input that is not contiguous.
  Strides input_strides = {length * inner, inner, 1};

  bool is_exclusive = false;  // Each result leaves its own element out.
  bool is_reverse = false;    // The scan goes from the last element of a line to the first.

  // If this is given, `outer` must be 1, and the scan starts afresh in each segment of a line. An element
  // that is in no segment is a segment of its own. For the CPU, the offsets must not fall.
  const Segments* segments = nullptr;
};

// Whether prefix_sums takes these dtypes. Any other input must first be converted to the output's dtype.
inline bool can_sum(DType input, DType output) {
  const bool is_usual_integer = input <= DType::kUInt8 || is_signed_integer(input);
  return (input == output && output != DType::kBool) || (is_usual_integer && output == DType::kInt64);
}

// Integers wrap. Floats have the same bits on every run, and if no element is negative, no sum is less than
// the one before it and a zero leaves the sum as it is. The call frees its own scratch.
inline Entry<void(Context&, const Scan&)> prefix_sums{"scan", "prefix_sums"};

}  // namespace gpuops::scan
