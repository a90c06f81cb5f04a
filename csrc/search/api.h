// Searches on pointers: the positions of values in sorted rows, and membership in a set.
//
// The two arrays of a search may have different dtypes, and are compared by their true values. The order is
// that of the sorts: -0 ties with +0, and all NaNs tie and are greatest.
//
// All arrays are contiguous, on the context's device, and aligned to the size of their elements. Any length
// may be 0. No entry checks its arguments or waits for the GPU.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/indices.h"

namespace gpuops::search {

struct Array {
  const void* data;
  DType dtype;
  int64_t length;
};

// Each row of `values` is searched for in the same row of `sorted`. Their lengths are those of one row.
struct Search {
  Array sorted, values;
  int64_t rows;
  bool right;         // Whether a value goes after the elements that equal it.
  Indices positions;  // One for each value.
};

// Finds how many elements of its row come before each value. If a row is not sorted, its positions are
// unspecified, but still lie between 0 and its length.
inline Entry<void(Context&, const Search&)> find_positions{"search", "find_positions"};

// Changes the results of find_positions into those of torch.searchsorted. They differ only in rows that end
// in NaNs, because torch's binary search turns right whenever it probes one.
inline Entry<void(Context&, const Search&)> pass_nans_as_torch{"search", "pass_nans_as_torch"};

struct Membership {
  Array elements, test;
  bool invert;
  uint8_t* results;  // One for each element, 0 or 1.
};

// Finds whether each element equals one of `test`. NaN equals nothing.
inline Entry<void(Context&, const Membership&)> find_members{"search", "find_members"};

}  // namespace gpuops::search
