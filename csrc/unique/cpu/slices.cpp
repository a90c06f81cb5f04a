// The packing, ordering and gathering of slices on the CPU. slices.h explains the packing.
#include "unique/slices.h"

#include <algorithm>
#include <vector>

#include "unique/cpu/marks.h"

namespace gpuops::unique {

void pack_slices(Context&, const Slices& untyped, uint64_t* keys, int32_t* has_ties) {
  visit_slices(untyped, [&](const auto slices) {
    constexpr int kBlock = 256;  // So many slices stay in cache while each of their columns is read.
    const int columns = slices.packed_columns(), parts = threads_for(slices.length * columns);
    std::vector<ColumnRange> ranges(parts * kMostPackedColumns);
    parallel_each(parts, kGrain, [&](int64_t part) {
      const int64_t end = part_start(slices.length, parts, part + 1);
      for (int64_t first = part_start(slices.length, parts, part); first < end; first += kBlock) {
        for (int column = 0; column < columns; ++column) {
          const int64_t offset = slices.offset_of(column);
          ColumnRange range{};
          for (int64_t i = first; i < min(first + kBlock, end); ++i) range.add(slices.ordered_at(i, offset));
          ranges[part * kMostPackedColumns + column].merge(range);
        }
      }
    });
    for (size_t i = kMostPackedColumns; i < ranges.size(); ++i)
      ranges[i % kMostPackedColumns].merge(ranges[i]);
    Packing packing;
    *has_ties = !packing.lay_out(slices, ranges.data());
    parallel_each(slices.length, columns, [&](int64_t i) { keys[i] = packing.key_of(slices, i); });
  });
}

void break_ties(Context&, Needed needed, const Slices& untyped, const uint64_t* sorted, Order order) {
  if (!*needed) return;
  visit_slices(untyped, [&](const auto slices) {
    // A thread takes the runs that start in its share.
    parallel_for(slices.length, kGrain / 8, [&](int64_t head, int64_t end) {
      while (head > 0 && head < end && sorted[head] == sorted[head - 1]) ++head;
      const auto precedes = [&](int64_t a, int64_t b) { return slices.compare(a, b) < 0; };
      std::vector<int64_t> run;
      for (; head < end; head += run.size()) {
        run.clear();
        for (int64_t i = head; i < slices.length && sorted[i] == sorted[head]; ++i) run.push_back(order[i]);
        if (std::ranges::is_sorted(run, precedes)) continue;
        std::ranges::stable_sort(run, precedes);
        for (size_t i = 0; i < run.size(); ++i) order.set(head + i, run[i]);
      }
    });
  });
}

void mark_slice_heads(Context&, Needed needed, const Slices& untyped, const uint64_t* sorted, Order order,
                      const Marks& marks) {
  if (needed && !*needed) return;
  visit_slices(untyped, [&](const auto slices) {
    set_marks(marks, slices.length, untyped.columns(),
              [=](int64_t i) { return slices.is_head(i, sorted, order); });
  });
}

void copy_slices(Context&, const Slices& slices, const int64_t* index, const PaddedOutput& values) {
  constexpr int kLeastCopiedWhole = 16;  // For fewer elements, a call of memmove costs more than a loop.
  visit_width(width_of(slices.dtype), [&]<class Bits>(Bits) {
    const Bits fill = bit_cast<FullVec<Bits>>(values.fill)[0];
    parallel_ranges(values.size, slices.columns(), [=](int64_t begin, int64_t end) {
      for (int64_t plane = 0; plane < slices.outer; ++plane) {
        const Bits* source = static_cast<const Bits*>(slices.data) + plane * slices.length * slices.inner;
        Bits* target = static_cast<Bits*>(values.data) + (plane * values.size + begin) * slices.inner;
        for (int64_t rank = begin; rank < end; ++rank) {
          const int64_t first = index[rank] * slices.inner;
          if (first >= 0 && slices.inner >= kLeastCopiedWhole) {
            target = std::copy_n(source + first, slices.inner, target);
            continue;
          }
          for (int64_t i = 0; i < slices.inner; ++i) *target++ = first < 0 ? fill : source[first + i];
        }
      }
    });
  });
}

}  // namespace gpuops::unique
