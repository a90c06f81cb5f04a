// Reads the entries of a reduction in batches, as weighted float64 or int64 values.
//
// Converting a batch and combining it are separate loops. So one is compiled for each dtype and the other for
// each reducer, and nothing for each pair of them.
#pragma once

#include "reduce/cpu/tuning.h"
#include "reduce/keys.h"

namespace gpuops::reduce {

struct Columns {
  int64_t first, count;
};

struct StagedEntries {
  int count;
  uint32_t keys[tuning::kStagedEntries];
  int64_t positions[tuning::kStagedEntries], rows[tuning::kStagedEntries];
};

// Looks up the slots [begin, end) of an arrangement, and keeps the entries that are not left out.
void stage_entries(const Reduction&, const Arrangement&, int64_t begin, int64_t end, StagedEntries&);

// Converts these columns of the staged entries [begin, end), and multiplies them by their weights.
template <class Value>
void load_values(const Reduction&, const void* rows, const StagedEntries&, int begin, int end, Columns,
                 Value* values);

// Calls `visit(key, position, values)` for each entry in the slots [begin, end) that is not left out.
template <class Value, class Visit>
void for_each_entry(const Reduction& job, const Arrangement& order, int64_t begin, int64_t end,
                    Columns columns, Visit visit) {
  StagedEntries staged;
  Value values[tuning::kBatchValues];
  const int batch = tuning::kBatchValues / columns.count;
  for (; begin < end; begin += tuning::kStagedEntries) {
    stage_entries(job, order, begin, min(begin + tuning::kStagedEntries, end), staged);
    for (int first = 0; first < staged.count; first += batch) {
      const int last = min(first + batch, staged.count);
      load_values(job, order.rows, staged, first, last, columns, values);
      for (int i = first; i < last; ++i)
        visit(staged.keys[i], staged.positions[i], values + (i - first) * columns.count);
    }
  }
}

// Returns the `slice`th part of a row, none of which is wider than kSliceColumns.
inline Columns slice_of(int64_t width, int64_t slice) {
  const int64_t first = slice * tuning::kSliceColumns;
  return {first, min(width - first, tuning::kSliceColumns)};
}

}  // namespace gpuops::reduce
