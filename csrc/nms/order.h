// Puts boxes into the order in which they are tested, by the sort family.
//
// A box has three numbers. Its *index* is where the caller has it. Its *rank* counts the boxes with better
// scores, and the results are listed by rank. Its *position* is in the order by group and then by rank, in
// which only the boxes from the start of its group up to itself can suppress it.
#pragma once

#include "core/search.h"
#include "nms/api.h"
#include "sort/api.h"

namespace gpuops::nms {

struct Order {
  int32_t* index_by_rank;
  // Without groups these two have no data, and a box's position is its rank.
  int32_t* rank_by_position;
  Array group_by_position;

  GPUOPS_HD int rank_at(int position) const {
    return rank_by_position ? rank_by_position[position] : position;
  }

  // The position at which the group of the box at `position` starts.
  GPUOPS_HD int group_start(int position) const {
    if (!rank_by_position) return 0;
    const int64_t group = group_at(position);
    const auto is_in_group = [&](int64_t back) {
      return back <= position && group_at(position - back) == group;
    };
    return position + 1 - galloping_search(is_in_group);
  }

  GPUOPS_HD int64_t group_at(int64_t position) const {
    return read_as<int64_t>(group_by_position.dtype, group_by_position.data, position);
  }
};

// The arrays of the result are the context's scratch.
inline Order sort_boxes(Context& context, const Detections& detections) {
  const int64_t count = detections.count;
  const auto sorted = [&](const Array& keys, bool descending, int32_t* sources) {
    void* output = context.scratch<char>(count * width_of(keys.dtype));
    sort::sort_rows(context, sort::one_row(keys.data, output, keys.dtype, count, descending),
                    sort::positions_into({sources, sizeof(int32_t)}));
    return Array{output, keys.dtype};
  };
  int32_t* indices = context.scratch<int32_t>(count);
  sorted(detections.scores, /*descending=*/true, indices);
  const Array& groups = detections.groups;
  if (!groups.data) return {indices, nullptr, {}};

  void* group_by_rank = context.scratch<char>(count * width_of(groups.dtype));
  sort::gather_rows(context, {1, count}, 1, {indices, sizeof(int32_t)},
                    {groups.data, group_by_rank, width_of(groups.dtype)});
  int32_t* ranks = context.scratch<int32_t>(count);
  return {indices, ranks, sorted({group_by_rank, groups.dtype}, /*descending=*/false, ranks)};
}

}  // namespace gpuops::nms
