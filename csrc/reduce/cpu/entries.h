// Reads the entries of a reduction in batches.
//
// Most inputs are first converted to weighted float64 or int64 values, in a buffer that stays in L1. So one
// loop is compiled for each dtype and another for each reducer, and nothing for each pair of them. Plain
// float32, the usual input, is read where it lies.
#pragma once

#include "reduce/cpu/tuning.h"
#include "reduce/keys.h"

namespace gpuops::reduce {

struct Columns {
  int64_t first, count;
};

// Returns one part of a row. No part is wider than kSliceColumns.
inline Columns slice_of(int64_t width, int64_t slice) {
  const int64_t first = slice * tuning::kSliceColumns;
  return {first, min(width - first, tuning::kSliceColumns)};
}

// Says where the rows of some consecutive slots of an arrangement are.
class StagedSlots {
 public:
  StagedSlots(const Reduction&, const Arrangement&, int64_t begin, int64_t end);

  int64_t position(int i) const { return order_.positions ? order_.positions[begin + i] : begin + i; }

  // Whether the entry's gather names a row. One that does not has the offset of row 0.
  bool has_row(int i) const {
    return !has_gaps || job_.gather.row_of(position(i), job_.input.count) != kNoRow;
  }

  // Converts these columns of the entries [first, last), and multiplies them by their weights.
  template <class Value>
  void load(int first, int last, Columns, Value* values) const;

  int64_t begin;
  int count;
  bool is_indirect, has_gaps = false;

  // If the rows are indirect, these are their offsets in elements. The further ones are for prefetching.
  int64_t offsets[tuning::kStagedSlots + tuning::kRowsAhead];

 private:
  const Reduction& job_;
  const Arrangement& order_;
};

// The rows of a batch are one of these two. They number the rows as StagedSlots does.
template <class T>
struct StridedBatch {
  const T* data;
  int64_t stride;
  int first;

  const T* row(int i) const { return data + (i - first) * stride; }
  void prefetch(int i, int64_t column) const { __builtin_prefetch(row(i + tuning::kRowsAhead) + column); }
};

template <class T>
struct IndirectBatch {
  const T* data;
  const int64_t* offsets;

  const T* row(int i) const { return data + offsets[i]; }
  void prefetch(int i, int64_t column) const { __builtin_prefetch(row(i + tuning::kRowsAhead) + column); }
};

// Calls `visit(slots, first, last, batch)` for the entries in the slots [begin, end), in order.
template <class Reducer, class Visit>
void for_each_batch(const Reduction& job, const Arrangement& order, int64_t begin, int64_t end,
                    Columns columns, Visit visit) {
  for (; begin < end; begin += tuning::kStagedSlots) {
    const StagedSlots slots(job, order, begin, end);
    // The other reducers are slow enough for the conversion not to show.
    if constexpr (std::is_same_v<typename Reducer::State, double>) {
      if (job.input.dtype == DType::kFloat32 && !job.weights.data) {
        const float* data = static_cast<const float*>(order.rows) + columns.first;
        slots.is_indirect ? visit(slots, 0, slots.count, IndirectBatch<float>{data, slots.offsets})
                          : visit(slots, 0, slots.count,
                                  StridedBatch<float>{data + begin * job.input.stride, job.input.stride, 0});
        continue;
      }
    }
    typename Reducer::Value values[tuning::kBatchValues];
    const int batch = tuning::kBatchValues / columns.count;
    for (int first = 0; first < slots.count; first += batch) {
      const int last = min(first + batch, slots.count);
      slots.load(first, last, columns, values);
      visit(slots, first, last, StridedBatch<typename Reducer::Value>{values, columns.count, first});
    }
  }
}

}  // namespace gpuops::reduce
