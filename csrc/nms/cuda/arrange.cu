// Moves each box to its position, which it either counts out or reads from the sort's results.
#include "core/key_order.h"
#include "nms/cuda/steps.cuh"
#include "nms/cuda/tuning.h"

namespace gpuops::nms {
namespace {

// One thread calls this for each position, so the clearing needs no launch of its own.
template <class T>
__device__ __forceinline__ void put(const Workspace& work, int position, const Box<T>& box) {
  static_cast<Box<T>*>(work.boxes)[position] = box;
  if (position < work.tiles) work.verdicts[position] = 0, work.kept_by_rank[position] = 0;
  if (position == 0) *work.next_tile = 0;
}

// A score above an index. The lesser of two such records comes first, and no two tie.
__device__ __forceinline__ uint64_t record_of(const Array& scores, int index) {
  const auto ordered = [&]<class Bits>(Bits) {
    return KeyOrder<Bits>(scores.dtype, /*descending=*/true)(static_cast<const Bits*>(scores.data)[index]);
  };
  const int width = width_of(scores.dtype);
  const uint32_t key = width == 4   ? ordered(uint32_t{})
                       : width == 2 ? ordered(uint16_t{})
                                    : ordered(uint8_t{});
  return uint64_t(key) << 32 | index;
}

// A block places 32 boxes, one for each lane. Its warps share out the boxes to compare them with.
template <class T, bool kHasGroups>
__global__ void __launch_bounds__(tuning::kCountingThreads)
    count_and_place(const Detections detections, const Workspace work) {
  constexpr int kThreads = tuning::kCountingThreads;
  __shared__ uint64_t records[kThreads];
  __shared__ int64_t groups[kHasGroups ? kThreads : 1];
  __shared__ int ranks[kTile], group_starts[kTile], ranks_in_group[kTile];
  const auto group_of = [&](int index) {
    return kHasGroups ? read_as<int64_t>(detections.groups.dtype, detections.groups.data, index) : 0;
  };
  await_turn_in_chain();

  const int lane = lane_index(), index = blockIdx.x * kTile + lane, last = work.count - 1;
  const uint64_t record = record_of(detections.scores, min(index, last));
  const int64_t group = group_of(min(index, last));
  if (warp_index() == 0) ranks[lane] = group_starts[lane] = ranks_in_group[lane] = 0;

  int better = 0, in_earlier_groups = 0, better_in_group = 0;
  for (int64_t first = 0; first < work.count; first += kThreads) {
    // Past the end, the greatest record in the greatest group comes before no box.
    const int64_t other = first + threadIdx.x;
    records[threadIdx.x] = other <= last ? record_of(detections.scores, other) : UINT64_MAX;
    if (kHasGroups) groups[threadIdx.x] = other <= last ? group_of(other) : INT64_MAX;
    __syncthreads();
#pragma unroll 8
    for (int i = 0; i < kWarpSize; ++i) {
      const int slot = warp_index() * kWarpSize + i;
      const bool is_better = records[slot] < record;
      better += is_better;
      if constexpr (kHasGroups) {
        in_earlier_groups += groups[slot] < group;
        better_in_group += is_better & (groups[slot] == group);
      }
    }
    __syncthreads();
  }
  atomicAdd(&ranks[lane], better);
  if (kHasGroups) {
    atomicAdd(&group_starts[lane], in_earlier_groups);
    atomicAdd(&ranks_in_group[lane], better_in_group);
  }
  __syncthreads();

  if (warp_index() > 0 || index > last) return;
  const int rank = ranks[lane], position = kHasGroups ? group_starts[lane] + ranks_in_group[lane] : rank;
  work.index_by_rank[rank] = index;
  if (kHasGroups) work.ranks[position] = rank, work.group_starts[position] = group_starts[lane];
  put(work, position, read_box<T>(detections.boxes, index));
}

template <class T>
__global__ void place_sorted(const Array boxes, const Order order, const Workspace work) {
  await_earlier_kernels();
  for (int64_t position = grid_thread_index(); position < work.count; position += grid_thread_count()) {
    put(work, position, read_box<T>(boxes, order.index_by_rank[order.rank_at(position)]));
    if (work.group_starts) work.group_starts[position] = order.group_start(position);
  }
}

}  // namespace

void arrange_by_counting(Context& context, const Detections& detections, const Workspace& work) {
  visit_precision(detections.boxes, [&]<class T>(T) {
    const LaunchShape shape = dependent({work.tiles, tuning::kCountingThreads});
    detections.groups.data ? launch<count_and_place<T, true>>(context, shape, detections, work)
                           : launch<count_and_place<T, false>>(context, shape, detections, work);
  });
}

void arrange_sorted(Context& context, const Detections& detections, const Order& order,
                    const Workspace& work) {
  visit_precision(detections.boxes, [&]<class T>(T) {
    launch<place_sorted<T>>(context, dependent(grid_stride_shape(work.count)), detections.boxes, order, work);
  });
}

}  // namespace gpuops::nms
