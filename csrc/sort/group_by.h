// What group_by asks of a backend.
#pragma once

#include <bit>

#include "core/indices.h"
#include "sort/sort.h"

namespace gpuops::sort {

struct Grouping {
  const void* ids;
  DType dtype;
  int64_t count;
  uint32_t size;
  Indices order, counts, offsets;
  Indices inverse;  // Of `order`, if it has data.

  // An id's key is itself, or `size` if it is out of range.
  template <class T>
  GPUOPS_HD uint32_t key_of(int64_t position) const {
    return min(uint64_t(int64_t(static_cast<const T*>(ids)[position])), size);
  }
};

void group(Context&, const Grouping&);

// Fills `groups.order`, and returns the sorted keys.
inline const uint32_t* sort_group_keys(Context& context, const Grouping& groups, const uint32_t* keys) {
  uint32_t* sorted = context.scratch<uint32_t>(groups.count);
  if (groups.count > 0) {
    sort_rows(context,
              {keys, sorted, DType::kUInt32, {1, groups.count}, false, 0, int(std::bit_width(groups.size))},
              {nullptr, groups.order.data, groups.order.width});
  }
  return sorted;
}

}  // namespace gpuops::sort
