// Selection on pointers: the best few elements of each row, or its values at some ranks, without a sort.
//
// All entries follow the order of sort/api.h: -0 ties with +0, all NaNs tie and are greatest, and equal
// values keep the order of their positions. This finds the median of one contiguous row of floats:
//
//   const StridedRows row{.run_length = count, .values = {.data = floats, .dtype = DType::kFloat32, .stride =
//   1}}; select::kth_value(context, row, {.rank = (count - 1) / 2, .selected = {median, {position, 8}, 1,
//   1}});
//
// All arrays are on the context's device, unless `Numbers` says otherwise, and are aligned to the size of
// their elements. Inputs are only read, and no output may overlap one. There must be at least one row and one
// result. Only `quantiles` takes a mask, or rows of several runs. No entry checks its arguments or waits for
// the GPU. Large selections call the sort family, whose library is built on the first such call.
#pragma once

#include "core/entry.h"
#include "core/indices.h"
#include "core/numbers.h"
#include "core/strided_rows.h"

namespace gpuops::select {

// Receives the selected elements and their positions. Both arrays are contiguous, with the shape
// [rows / inner, per_row, inner]. With an `inner` of 1, each row's results are neighbours.
struct Selected {
  void* values;
  Indices indices;
  int64_t per_row, inner;

  GPUOPS_HD int64_t start_of(int64_t row) const {
    return inner == 1 ? row * per_row : row / inner * per_row * inner + row % inner;
  }
};

struct TopK {
  bool largest;
  bool sorted;        // If false, a row's results may come in any order.
  Numbers lengths;    // These optional integers, one for each row, hide the row from that position on.
  uint64_t padding;   // A row shorter than k is padded with the value that has these bits, and the index -1.
  Selected selected;  // Its `per_row` is k, which is at most the length of the rows.
};

inline Entry<void(Context&, const StridedRows&, const TopK&)> top_k{"select", "top_k"};

struct KthValue {
  int64_t rank;       // It counts from 0, in rising order, and is less than the length of the rows.
  Selected selected;  // Its `per_row` and `inner` are 1.
};

inline Entry<void(Context&, const StridedRows&, const KthValue&)> kth_value{"select", "kth_value"};

enum class Interpolation { kLinear, kLower, kHigher, kNearest, kMidpoint };

// A quantile is NaN if its q is outside [0, 1], if its row is empty or all masked, or if its row has a NaN
// that is not ignored.
struct Quantiles {
  Numbers q;
  Interpolation interpolation;
  bool ignores_nan;

  // A quantile that is zero is normally +0. With this set, it has the sign of the element at its rank. The
  // rows must then be floats, in one run and without a mask, and the interpolation must pick one element.
  bool keeps_sign_of_zero;

  void*
      results;  // They are [q.count, rows], in the rows' dtype if that is a float, and otherwise in float64.
};

inline Entry<void(Context&, const StridedRows&, const Quantiles&)> quantiles{"select", "quantiles"};

// The two elements that each quantile lies between, which share its gradient. The inputs are sorted rows
// that are not empty, and the results are [rows, 2, q.count], with the lower neighbours first.
struct Neighbours {
  const void* sorted;    // [rows, length], with the NaNs last.
  const int64_t* order;  // [rows, length]: the position that each sorted element had.
  DType dtype;
  int64_t rows, length;
  Numbers q;
  Interpolation interpolation;
  bool ignores_nan;
  int64_t* positions;
  double* weights;  // Both are 0 for a quantile that no element went into.
  double* slopes;   // The derivatives of the weights by q.
};

inline Entry<void(Context&, const Neighbours&)> find_neighbours{"select", "find_neighbours"};

}  // namespace gpuops::select
