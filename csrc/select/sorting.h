// The call of the sort family, to which both backends leave large orderings.
#pragma once

#include "sort/api.h"

namespace gpuops::select {

struct SortedPairs {
  const void *keys, *values;
};

inline DType unsigned_dtype(int bytes) {
  return bytes == 1   ? DType::kUInt8
         : bytes == 2 ? DType::kUInt16
         : bytes == 4 ? DType::kUInt32
                      : DType::kUInt64;
}

// Sorts each row by the low `bits` of its keys, rising and stably, into scratch. Each key carries a value of
// `value_bytes`, unless that is 0. If `values` is null, the value is the key's position in its row.
inline SortedPairs sort_into_scratch(Context& context, EvenRows rows, const void* keys, DType dtype, int bits,
                                     int value_bytes = 0, const void* values = nullptr) {
  void* sorted = context.scratch<char>(rows.elements() * width_of(dtype));
  void* carried = value_bytes ? context.scratch<char>(rows.elements() * value_bytes) : nullptr;
  sort::sort_rows(context, {keys, sorted, dtype, rows, false, 0, bits}, {values, carried, value_bytes});
  return {sorted, carried};
}

}  // namespace gpuops::select
