// Expands counts. Threads share the outputs evenly, and each searches for the group in which its share
// begins.
#include "compact/cpu/groups.h"
#include "compact/methods.h"
#include "host/simd.h"

namespace gpuops::compact {
namespace {

constexpr int kBatch = 8;

// Writes the outputs from `first` to `stop` of an item whose outputs begin at `start`. The CPU cannot predict
// where a short run ends. So if there is room before `end`, it writes whole batches, at least one, and later
// items overwrite the surplus.
inline void write_run(int64_t* __restrict owners, int64_t* __restrict ranks, int64_t item, int64_t start,
                      int64_t first, int64_t stop, int64_t end) {
  const auto write = [=](int64_t output) { owners[output] = item, ranks[output] = output - start; };
  if (stop + kBatch > end) {
    for (; first < stop; ++first) write(first);
    return;
  }
  do {
#pragma omp simd
    for (int i = 0; i < kBatch; ++i) write(first + i);
  } while ((first += kBatch) < stop);
}

}  // namespace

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
      with_best_isa([=] {
        int64_t first = output;
        for (uint64_t item = group * kGroup, start = offsets.starts[group]; first < end; ++item) {
          const uint64_t next = start + count_of(stored[expansion ? expansion->offset_of(item) : item]).value;
          const int64_t stop = std::clamp<uint64_t>(next, first, end);
          write_run(owners, ranks, item, start, first, stop, end);
          start = next, first = stop;
        }
      });
    });
  });
  parallel_each(result.size - used, 1, [=](int64_t i) { owners[used + i] = ranks[used + i] = -1; });
}

}  // namespace gpuops::compact
