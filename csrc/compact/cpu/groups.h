// Compaction on the CPU takes two passes over groups of items. The first counts each group's outputs, on all
// threads, and sums those counts. In the second, each group knows where its outputs start, so all threads
// again work by themselves.
#pragma once

#include <algorithm>
#include <utility>

#include "compact/api.h"
#include "compact/counts.h"
#include "host/threads.h"

namespace gpuops::compact {

constexpr int kGroup = 2048;  // The outputs of this many items, on the stack, stay in L1.

// Copies a group out of an expanded view. If this were inlined, the loops over contiguous items would be 3 to
// 7% slower.
template <class T>
[[gnu::noinline]] const T* write_out(const Items& view, int64_t first, int size, T* items) {
  const Divisor run = view.expansion->sizes[0];
  const bool is_repeated = view.expansion->strides[0] == 0;
  for (int i = 0, count; i < size; i += count) {
    const T* source = static_cast<const T*>(view.data) + view.expansion->offset_of(first + i);
    count = min(run.value() - run.remainder(first + i), size - i);
    is_repeated ? std::fill_n(items + i, count, *source) : std::copy_n(source, count, items + i);
  }
  return items;
}

// Calls `visit(items, size)` with the items of one group, side by side.
template <class T, class Visit>
void visit_group(const Items& all, int64_t group, Visit visit) {
  const int64_t first = group * kGroup;
  const int size = min(all.length - first, kGroup);
  T written[kGroup];
  visit(all.expansion ? write_out(all, first, size, written) : static_cast<const T*>(all.data) + first, size);
}

// `weigh(items, size)` is the number of outputs of a group.
template <class T, class Weigh>
GroupOffsets find_offsets(Context& context, const Items& items, CountTarget total, Weigh weigh) {
  const int64_t groups = ceil_div(items.length, kGroup);
  int64_t* starts = context.scratch<int64_t>(groups);
  parallel_each(groups, kGroup / 8, [&](int64_t group) {
    visit_group<T>(items, group, [=](const T* own, int size) { starts[group] = weigh(own, size); });
  });
  Saturating sum{};
  for (int64_t group = 0; group < groups; ++group)
    sum = sum + Saturating{uint64_t(std::exchange(starts[group], sum.value))};
  total.set(sum.value);
  return {starts, groups, total.on_device};
}

// Calls `write(first, items, size, target, capacity)` for each group whose outputs start inside the output,
// and pads the rest. A row of the output is `units` values of type Moved.
template <class Moved, class T = uint8_t, class Write>
void fill_output(const Items& items, GroupOffsets offsets, const PaddedOutput& output, int64_t units,
                 Write write) {
  Moved* data = static_cast<Moved*>(output.data);
  parallel_each(offsets.groups, kGroup * units, [&](int64_t group) {
    const int64_t start = offsets.starts[group], capacity = output.size - start;
    if (capacity <= 0) return;
    visit_group<T>(items, group, [=](const T* own, int size) {
      write(group * kGroup, own, size, data + start * units, capacity);
    });
  });
  const int64_t used = min(*offsets.total, output.size) * units;
  const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
  parallel_ranges(output.size * units - used, 1, [=](int64_t begin, int64_t end) {
    std::fill(data + used + begin, data + used + end, fill);
  });
}

}  // namespace gpuops::compact
