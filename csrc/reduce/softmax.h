// A softmax within groups takes two passes. A reduction finds each group's greatest value and its sum of
// exponentials, and then each element is normalised by those of its group.
#pragma once

#include "reduce/results.h"

namespace gpuops::reduce {

// `Value` is the type in which the backend's reduction works for this input.
template <class T, class Value>
struct Normalizer {
  Softmax job;
  Ids ids;
  const ShiftedSum<Value>* sums;

  // Writes N neighbouring elements of an entry.
  template <int N>
  GPUOPS_HD void write(int64_t entry, int64_t column) const {
    const int64_t group = ids.row_of(entry, job.groups.count), width = job.input.width;
    const T* values = static_cast<const T*>(job.input.data) + entry * job.input.stride + column;
    Vec<T, N> row = *reinterpret_cast<const Vec<T, N>*>(values);
    Vec<ShiftedSum<Value>, N> own{};
    if (group != kNoRow) own = *reinterpret_cast<const decltype(own)*>(sums + group * width + column);
    const Value left_out = job.is_log ? Maximum::identity<Value>() : 0;
    GPUOPS_UNROLL
    for (int i = 0; i < N; ++i) row[i] = T(group == kNoRow ? left_out : own[i].softmax(row[i], job.is_log));
    *reinterpret_cast<Vec<T, N>*>(static_cast<T*>(job.output) + entry * width + column) = row;
  }
};

// Takes the first pass, and returns what takes the second.
template <class T, class Value>
Normalizer<T, Value> sum_exponentials(Context& context, const Softmax& job) {
  const Groups& groups = job.groups;
  auto* sums = context.scratch<ShiftedSum<Value>>(groups.count * job.input.width);
  if (groups.count > 0) {
    const Context::ScratchScope for_reducing(context);
    reduce_rows(
        context,
        {.op = Op::kLogSumExp,
         .input = job.input,
         .entries = job.input.count,
         .groups = groups,
         .output = {
             .data = sums, .dtype = job.input.dtype, .start = Start::kReplace, .holds_shifted_sums = true}});
  }
  if (!groups.are_ragged()) return {job, groups.ids, sums};
  const int width = groups.count > INT32_MAX ? 8 : 4;
  const Indices segments{context.scratch<char>(job.input.count * width), width};
  number_segments(context, groups.segments, segments);
  return {job, {segments}, sums};
}

}  // namespace gpuops::reduce
