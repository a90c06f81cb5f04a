// Expands counts. Threads share the outputs evenly, and each searches for the group in which its share
// begins.
#include "compact/cpu/groups.h"
#include "compact/methods.h"

namespace gpuops::compact {

GroupOffsets find_count_offsets(Context& context, const Items& counts, CountTarget total) {
  const CountDecoder count_of(counts.dtype);
  return visit_width(width_of(counts.dtype), [&]<class T>(T) {
    return find_offsets<T>(context, counts, total, [=](const T* items, int size) {
      Saturating sum{};
      for (int i = 0; i < size; ++i) sum = sum + count_of(items[i]);
      return sum.value;
    });
  });
}

void write_expansion(Context&, const Items& counts, GroupOffsets offsets, const Expansion& result) {
  const CountDecoder count_of(counts.dtype);
  int64_t *owners = result.owners, *ranks = result.ranks;
  const int64_t used = min(*offsets.total, result.size);
  visit_width(width_of(counts.dtype), [&]<class T>(T) {
    const T* stored = static_cast<const T*>(counts.data);
    const Dimensions* expansion = counts.expansion;
    parallel_ranges(used, 2, [=](int64_t output, int64_t end) {
      const int64_t group =
          std::upper_bound(offsets.starts, offsets.starts + offsets.groups, output) - offsets.starts - 1;
      for (uint64_t item = group * kGroup, start = offsets.starts[group]; output < end; ++item) {
        const uint64_t next = start + count_of(stored[expansion ? expansion->offset_of(item) : item]).value;
        for (const int64_t stop = min(next, end); output < stop; ++output)
          owners[output] = item, ranks[output] = output - start;
        start = next;
      }
    });
  });
  parallel_each(result.size - used, 1, [=](int64_t i) { owners[used + i] = ranks[used + i] = -1; });
}

}  // namespace gpuops::compact
