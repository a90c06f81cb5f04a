// Runs the steps of steps.cuh. The only choice is how the boxes are put in order.
#include "core/method.h"
#include "nms/cuda/steps.cuh"
#include "nms/cuda/tuning.h"

namespace gpuops::nms {
namespace {

void suppress_on_gpu(Context& context, const Detections& detections, const Kept& kept) {
  const int64_t count = detections.count, tiles = ceil_div(count, kTile);
  if (count == 0) return list_kept(context, {}, kept);
  const Context::ScratchScope scope(context);
  const auto for_each_box = [&](bool is_needed) {
    return is_needed ? context.scratch<int32_t>(count) : nullptr;
  };
  const bool has_groups = detections.groups.data;

  Workspace work{.count = int(count), .tiles = int(tiles), .group_starts = for_each_box(has_groups)};
  visit_precision(detections.boxes, [&]<class T>(T) { work.boxes = context.scratch<Box<T>>(count); });
  work.verdicts = context.scratch<uint64_t>(tiles);
  work.kept_by_rank = context.scratch<uint32_t>(tiles + 1);
  work.next_tile = work.kept_by_rank + tiles;

  const int64_t most_pairs = tuning::kMostCountedPairsOfMultiprocessor * current_device().multiprocessors;
  if (width_of(detections.scores.dtype) <= 4 && prefers("nms.counted", count * count <= most_pairs)) {
    work.index_by_rank = for_each_box(true), work.ranks = for_each_box(has_groups);
    arrange_by_counting(context, detections, work);
  } else {
    settle_for("nms.sorted");
    const Order order = sort_boxes(context, detections);
    work.index_by_rank = order.index_by_rank, work.ranks = order.rank_by_position;
    arrange_sorted(context, detections, order, work);
  }
  decide(context, detections, work);
  list_kept(context, work, kept);
}

}  // namespace

GPUOPS_EXPORT(suppress, suppress_on_gpu);

}  // namespace gpuops::nms
