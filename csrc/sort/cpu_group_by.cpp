// group_by on the CPU: the ids are clamped, sorted, and searched for where each group ends.
#include <algorithm>

#include "host/threads.h"
#include "sort/group_by.h"

namespace gpuops::sort {
namespace {

// The first key above `id`, in steps that double: a small group costs little, however many keys follow.
const uint32_t* end_of_group(const uint32_t* start, const uint32_t* end, uint32_t id) {
  int64_t step = 1;
  for (; step <= end - start && start[step - 1] <= id; step *= 2) start += step;
  return std::upper_bound(start, start + min(step - 1, end - start), id);
}

}  // namespace

void group(Context& context, const Grouping& groups) {
  uint32_t* keys = context.scratch<uint32_t>(groups.count);
  visit_dtype(groups.dtype, [&]<class T>(T) {
    if constexpr (!kIsFloat<T>)
      parallel_each(groups.count, 1, [=](int64_t i) { keys[i] = groups.key_of<T>(i); });
  });
  const uint32_t *sorted = sort_group_keys(context, groups, keys), *end = sorted + groups.count;
  if (groups.inverse.data)
    parallel_each(groups.count, 1, [=](int64_t slot) { groups.inverse.set(groups.order[slot], slot); });
  groups.offsets.set(0, 0);
  parallel_ranges(groups.size, 4, [=](int64_t first_id, int64_t end_id) {
    const uint32_t* start = std::lower_bound(sorted, end, first_id);
    for (int64_t id = first_id; id < end_id; ++id) {
      const uint32_t* next = end_of_group(start, end, id);
      groups.counts.set(id, next - start);
      groups.offsets.set(id + 1, next - sorted);
      start = next;
    }
  });
}

}  // namespace gpuops::sort
