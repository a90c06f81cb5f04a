// Shares out rows, even or ragged, among the CPU's threads.
#include "sort/cpu_row_sorter.h"
#include "sort/segments.h"

namespace gpuops::sort {
namespace {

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
    if (!payload.output) return with_values(NoValue{});
    payload.width == 4 ? with_values(uint32_t{}) : with_values(uint64_t{});
  });
}

}  // namespace

void dispatch(Context&, const Keys& keys, const Payload& payload) {
  const EvenRows rows = keys.rows;
  // With few long rows, the threads share each row.
  const int threads = rows.count < 4 * thread_count() ? threads_for(rows.length / 2) : 1;
  const Method method = choose_method(rows.length, threads);
  visit_items(keys, payload,
              [&]<class Key, class Value>(const RowSorter<Key, Value>& sorter, auto input, auto output) {
                const auto sort_some = [&](int64_t begin, int64_t end) {
                  Spare<Key, Value> spare;
                  for (int64_t row = begin; row < end; ++row)
                    sorter.sort(method, input.row_at(rows.start(row)), output + rows.start(row), rows.length,
                                spare);
                };
                if (threads > 1) return sort_some(0, rows.count);
                parallel_for(rows.count, ceil_div(kGrain, 8 * rows.length), sort_some);
              });
}

void sort_segments(Context& context, const Keys& keys, const Segments& segments, const Payload& payload) {
  const std::span<int64_t> starts(context.scratch<int64_t>(segments.count + 1), segments.count + 1);
  for (int64_t i = 0; i <= segments.count; ++i) starts[i] = segments.offset(i);
  visit_items(keys, payload,
              [&]<class Key, class Value>(const RowSorter<Key, Value>& sorter, auto input, auto output) {
                output.copy(input, starts.front());
                (output + starts.back()).copy(input + starts.back(), segments.elements - starts.back());
                Spare<Key, Value> spare;
                sorter.sort_buckets(input, output, starts, threads_for(8 * segments.elements), spare);
              });
}

template <class Index>
void gather(Context&, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output, int64_t stride) {
  visit_unit(input, item_bytes, [&]<class Moved>(Moved) {
    const int64_t units = item_bytes / sizeof(Moved);
    parallel_for(rows.elements(), ceil_div(kGrain, units), [=](int64_t begin, int64_t end) {
      const int64_t slab = rows.length * stride;
      int64_t slab_start = begin - begin % slab, column = begin % stride;
      for (int64_t item = begin; item < end; ++item, column = column + 1 < stride ? column + 1 : 0) {
        if (item == slab_start + slab) slab_start = item;
        const Moved* source =
            static_cast<const Moved*>(input) + (slab_start + indices[item] * stride + column) * units;
        Moved* target = static_cast<Moved*>(output) + item * units;
        units == 1 ? void(*target = *source) : void(std::copy_n(source, units, target));
      }
    });
  });
}

template void gather(Context&, EvenRows, const uint32_t*, int64_t, const void*, void*, int64_t);
template void gather(Context&, EvenRows, const uint64_t*, int64_t, const void*, void*, int64_t);

GPUOPS_EXPORT(sort_rows, dispatch);

}  // namespace gpuops::sort
