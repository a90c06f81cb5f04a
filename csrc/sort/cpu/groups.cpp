// group_by on the CPU: the ids are clamped, sorted, and searched for where each group ends.
#include "sort/groups.h"

#include "core/search.h"
#include "host/threads.h"

namespace gpuops::sort {

void group_by_sorting(Context& context, const Grouping& groups) {
  const Context::ScratchScope scope(context);
  uint32_t* keys = context.scratch<uint32_t>(groups.count);
  visit_dtype(groups.dtype, [&]<class T>(T) {
    if constexpr (!kIsFloat<T>)
      parallel_each(groups.count, 1, [=](int64_t i) { keys[i] = group_key<T>(groups, i); });
  });
  const uint32_t* sorted = sort_group_keys(context, groups, keys);
  if (groups.inverse)
    parallel_each(groups.count, 1, [=](int64_t slot) { groups.inverse.set(groups.order[slot], slot); });
  groups.offsets.set(0, 0);
  parallel_ranges(groups.size, 4, [=](int64_t first_id, int64_t end_id) {
    int64_t start = binary_search(groups.count, [&](int64_t i) { return sorted[i] < first_id; });
    for (int64_t id = first_id; id < end_id; ++id) {
      // Galloping makes a small group cheap, however many keys follow it.
      const auto has_at_least = [&](int64_t n) {
        return start + n <= groups.count && sorted[start + n - 1] == id;
      };
      const int64_t count = galloping_search(has_at_least) - 1;
      groups.counts.set(id, count);
      groups.offsets.set(id + 1, start += count);
    }
  });
}

}  // namespace gpuops::sort
