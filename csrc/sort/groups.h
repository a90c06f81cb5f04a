// What the backends share of group_by. Each id becomes a small key, and grouping is a stable sort of those.
#pragma once

#include <bit>

#include "sort/backend.h"

namespace gpuops::sort {

// An id's key is the id itself, or `size` if it is in no group. T is the type of the ids.
template <class T>
GPUOPS_HD uint32_t group_key(const Grouping& groups, int64_t position) {
  return min(uint64_t(int64_t(static_cast<const T*>(groups.ids)[position])), groups.size);
}

// Fills `groups.order`, and returns the sorted keys.
inline const uint32_t* sort_group_keys(Context& context, const Grouping& groups, const uint32_t* keys) {
  uint32_t* sorted = context.scratch<uint32_t>(groups.count);
  Keys row = one_row(keys, sorted, DType::kUInt32, groups.count);
  row.end_bit = std::bit_width(groups.size);
  dispatch_rows(context, row, positions_into(groups.order));
  return sorted;
}

// Makes the keys, sorts them, and searches them for where each group starts.
void group_by_sorting(Context&, const Grouping&);

}  // namespace gpuops::sort
