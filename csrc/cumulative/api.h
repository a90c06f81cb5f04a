// Scans with operators other than addition, on pointers.
//
// They are the kernels of csrc/scan, compiled for other types. They are a family of their own so that a
// program that only sums does not wait for them.
#pragma once

#include "scan/api.h"

namespace gpuops::cumulative {

using scan::Scan, scan::Strides;

enum class Op { kProduct, kMin, kMax, kLogSumExp };

// The input and the output have the same dtype. For a product that is int64 or a float, and for a logsumexp
// it is a float. Each of these calls frees its own scratch.
inline Entry<void(Context&, const Scan&, Op)> prefix_scans{"cumulative", "prefix_scans"};

// A running minimum or maximum, with the position of the last element that has it. NaN beats every number.
struct ArgScan {
  // The input is contiguous, with elements of 4 or 8 bytes, and the output is the positions, as int64. The
  // scan is inclusive, goes forwards, has no segments, and is shorter than 2^31.
  Scan scan;
  void* values;  // They have the input's dtype and layout.
  bool is_min;
};

inline Entry<void(Context&, const ArgScan&)> arg_scans{"cumulative", "arg_scans"};

// An array that has the shape [outer, length, inner] of a scan. Along a broadcast dimension, its stride is 0.
struct Operand {
  const void* data;
  Strides strides;
};

// h[t] = a[t] * h[t - 1] + b[t]. Where a[t] is 0, h[t] is b[t], whatever came before.
//
// The state's dtype is that of `b`, or float32 if that has 16 bits.
struct Recurrence {
  // The input is `b`, which is contiguous, and the output is `h`. Both are int64, or both the same float. The
  // scan is inclusive, and has no segments.
  Scan scan;

  // If `a` is constant along each line, it has the state's dtype. Otherwise it has the dtype of `b`, and is
  // contiguous but for its broadcast dimensions.
  Operand a;

  // The state before each line, in the state's dtype. Null stands for 0.
  Operand initial;

  bool is_a_constant() const { return a.strides.length == 0; }
};

inline Entry<void(Context&, const Recurrence&)> linear_recurrences{"cumulative", "linear_recurrences"};

}  // namespace gpuops::cumulative
