#include "reduce/cpu/entries.h"

#include <algorithm>
#include <functional>

#include "host/simd.h"
#include "reduce/reducers.h"

namespace gpuops::reduce {
namespace {

constexpr int kCacheLine = 64;

template <class KeyOf>
void stage_by(const Reduction& job, ConstIndices positions, int64_t begin, int64_t end, StagedEntries& staged,
              KeyOf key_of_slot) {
  const Ids gather = job.gather;
  const int64_t groups = job.groups.count, rows = job.input.count;
  int count = 0;
  visit_flag(gather.indices || positions, [&](auto is_indirect) {
    for (int64_t slot = begin; slot < end; ++slot) {
      const int64_t key = key_of_slot(slot), position = is_indirect && positions ? positions[slot] : slot;
      const int64_t row = is_indirect ? gather.row_of(position, rows) : slot;
      staged.keys[count] = key, staged.positions[count] = position, staged.rows[count] = row;
      count += uint64_t(key) < uint64_t(groups) && row != kNoRow;
    }
  });
  staged.count = count;
}

template <class T, class Value>
void convert(const T* input, int64_t stride, const StagedEntries& staged, int begin, int end, int64_t width,
             Value* values) {
  const int bytes = width * sizeof(T), ahead = ceil_div(tuning::kPrefetchBytes, max(bytes, kCacheLine));
  const bool is_one_stretch =
      stride == width && staged.rows[end - 1] - staged.rows[begin] == end - 1 - begin &&
      std::adjacent_find(staged.rows + begin, staged.rows + end, std::greater_equal{}) == staged.rows + end;
  if (is_one_stretch) {
    const T* stretch = input + staged.rows[begin] * stride;
    for (int64_t i = 0; i < (end - begin) * width; ++i) values[i] = Value(stretch[i]);
    return;
  }
  for (int i = begin; i < end; ++i, values += width) {
    const char* later =
        reinterpret_cast<const char*>(input + staged.rows[min(i + ahead, staged.count - 1)] * stride);
    for (int byte = 0; byte < bytes; byte += kCacheLine) __builtin_prefetch(later + byte);
    const T* row = input + staged.rows[i] * stride;
    for (int64_t column = 0; column < width; ++column) values[column] = Value(row[column]);
  }
}

template <class Weight, class Value>
void weigh(const Reduction& job, const StagedEntries& staged, int begin, int end, Columns columns,
           Value* values) {
  const int64_t span = job.input.width / job.weights.per_entry, first_weight = columns.first / span;
  for (int i = begin; i < end; ++i, values += columns.count) {
    const Weight* weight = static_cast<const Weight*>(job.weights.data) +
                           staged.positions[i] * job.weights.per_entry + first_weight;
    int64_t stop = (first_weight + 1) * span - columns.first;
    for (int64_t column = 0; column < columns.count; stop += span, ++weight) {
      const Value factor = *weight;
      for (; column < min(stop, columns.count); ++column)
        values[column] = wrapping<Multiply>(values[column], factor);
    }
  }
}

}  // namespace

void stage_entries(const Reduction& job, const Arrangement& order, int64_t begin, int64_t end,
                   StagedEntries& staged) {
  const auto stage = [&](auto key_of_slot) {
    stage_by(job, order.positions, begin, end, staged, key_of_slot);
  };
  if (order.keys) return stage([keys = order.keys](int64_t slot) { return keys[slot]; });
  if (!job.groups.are_ragged())
    return stage([groups = job.groups](int64_t slot) { return groups.ids.row_of(slot, groups.count); });
  SegmentCursor cursor(job.groups.segments);
  stage([&](int64_t slot) { return cursor.key_of(slot); });
}

template <class Value>
void load_values(const Reduction& job, const void* rows, const StagedEntries& staged, int begin, int end,
                 Columns columns, Value* values) {
  with_best_isa([&] {
    visit_dtype(job.input.dtype, [&]<class T>(T) {
      convert(static_cast<const T*>(rows) + columns.first, job.input.stride, staged, begin, end,
              columns.count, values);
    });
    if (!job.weights.data) return;
    if constexpr (std::is_floating_point_v<Value>) {
      if (accumulator_for(job.output.dtype) == DType::kFloat32)
        return weigh<float>(job, staged, begin, end, columns, values);
    }
    weigh<Value>(job, staged, begin, end, columns, values);
  });
}

template void load_values(const Reduction&, const void*, const StagedEntries&, int, int, Columns, double*);
template void load_values(const Reduction&, const void*, const StagedEntries&, int, int, Columns, int64_t*);

}  // namespace gpuops::reduce
