// Every choice of method on the CPU, and the sharing of rows among threads.
//
// Below these choices, row_sorter.h copies a row that is already in order, and gives each bucket of a split,
// and each ragged segment, the method that quickest_method() names.
#include "core/method.h"
#include "sort/columns.h"
#include "sort/cpu/row_sorter.h"
#include "sort/groups.h"
#include "sort/lexical.h"

namespace gpuops::sort {
namespace {

Method choose_method(int64_t length, int threads) {
  if (length <= kMostCompared && prefers("sort.compare_all", true)) return Method::kCompareAll;
  if (length >= tuning::kSamples &&
      prefers("sort.split_first", quickest_method(length, threads) == Method::kSplitFirst))
    return Method::kSplitFirst;
  settle_for("sort.by_digits");
  return Method::kByDigits;
}

// Calls `sort(sorter, input, output)`, with the types of the keys and of the payload.
template <class Sort>
void visit_items(const Keys& keys, const Payload& payload, Sort sort) {
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    const auto with_values = [&]<class Value>(Value) {
      using Row = Items<Key, Value>;
      // Items serves as source and as target. The input is only ever read.
      sort(RowSorter<Key, Value>(keys),
           Row{static_cast<Key*>(const_cast<void*>(keys.input)),
               static_cast<Value*>(const_cast<void*>(payload.input))},
           Row{static_cast<Key*>(keys.output), static_cast<Value*>(payload.output)});
    };
    payload.output ? visit_wide_width(payload.width, with_values) : with_values(NoValue{});
  });
}

void dispatch_segments(Context& context, const Keys& keys, const Segments& segments, Indices order) {
  if (segments.elements == 0) return;
  const Context::ScratchScope scope(context);
  const std::span<int64_t> starts(context.scratch<int64_t>(segments.count + 1), segments.count + 1);
  for (int64_t i = 0; i <= segments.count; ++i) starts[i] = segments.offset(i);
  const auto sort = [&]<class Key, class Value>(const RowSorter<Key, Value>& sorter, auto input,
                                                auto output) {
    output.copy(input, starts.front());
    (output + starts.back()).copy(input + starts.back(), segments.elements - starts.back());
    Spare<Key, Value> spare;
    sorter.sort_buckets(input, output, starts, threads_for(8 * segments.elements), spare);
  };
  visit_items(keys, positions_into(order), sort);
}

}  // namespace

void dispatch_rows(Context&, const Keys& keys, const Payload& payload) {
  const EvenRows rows = keys.rows;
  if (rows.elements() == 0) return;
  const bool are_few = rows.count < tuning::kLeastRowsPerThread * thread_count();
  const int threads_per_row = are_few ? threads_for(rows.length / 2) : 1;
  const Method method = choose_method(rows.length, threads_per_row);
  const auto sort = [&]<class Key, class Value>(const RowSorter<Key, Value>& sorter, auto input,
                                                auto output) {
    const auto sort_some = [&](int64_t begin, int64_t end) {
      Spare<Key, Value> spare;
      for (int64_t row = begin; row < end; ++row)
        sorter.sort(method, input.row_at(rows.start(row)), output + rows.start(row), rows.length, spare);
    };
    if (threads_per_row > 1) return sort_some(0, rows.count);
    parallel_for(rows.count, ceil_div(kGrain, 8 * rows.length), sort_some);
  };
  visit_items(keys, payload, sort);
}

void dispatch_columns(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  if (stride == 1 || keys.rows.length <= 1 || keys.rows.count == 0)
    return dispatch_rows(context, keys, payload);
  settle_for("sort.columns.transposed");
  sort_by_transposing(context, keys, stride, payload);
}

GPUOPS_EXPORT(sort_rows, dispatch_rows);
GPUOPS_EXPORT(sort_columns, dispatch_columns);
GPUOPS_EXPORT(sort_with_values, dispatch_values);
GPUOPS_EXPORT(gather_rows, gather);
GPUOPS_EXPORT(sort_segments, dispatch_segments);
GPUOPS_EXPORT(refine_order, make_lexical_pass);
GPUOPS_EXPORT(group_by, group_by_sorting);

}  // namespace gpuops::sort
