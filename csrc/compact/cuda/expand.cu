// Expands counts, with the work balanced over the outputs and the items together, as in a merge path.
//
// The outputs are cut at every multiple of 512 and wherever a group of items ends, and each piece is one
// warp's task. So a huge count is spread over many warps, and a long run of zeros is too. A warp searches for
// the group of its task, and scans that group's counts into shared memory. Each lane then searches those for
// the owner of an output.
#include "compact/counts.h"
#include "compact/cuda/expanded_view.cuh"
#include "compact/methods.h"
#include "device/padded_output.cuh"
#include "device/warp/scan.cuh"
#include "device/warp/search.cuh"

namespace gpuops::compact {
namespace {

constexpr int kThreads = 128;
constexpr int kPiece = 512;

template <class T>
struct SumCounts {
  CountDecoder count_of;

  __device__ Saturating operator()(FullVec<T> vector) const {
    Saturating sum{};
#pragma unroll
    for (int i = 0; i < vector.kSize; ++i) sum = sum + count_of(vector[i]);
    return sum;
  }
};

template <class T, class Groups>
__global__ __launch_bounds__(kThreads) void expand_kernel(const __grid_constant__ Groups groups,
                                                          CountDecoder count_of, GroupOffsets offsets,
                                                          int64_t size, int64_t* owners, int64_t* ranks) {
  constexpr int N = ItemGroups<T>::kVectorSize;
  __shared__ uint64_t starts_of_warp[kThreads / kWarpSize][ItemGroups<T>::kSize];
  uint64_t* item_starts = starts_of_warp[warp_index()];
  const int64_t task = grid_thread_index() / kWarpSize, total = *offsets.total;

  if (offsets.groups > 0) {
    const auto first_task = [&](int64_t group) { return group + uint64_t(offsets.starts[group]) / kPiece; };
    const int64_t group =
        warp_search(offsets.groups, [&](int64_t group) { return first_task(group) <= task; }) - 1;
    const FullVec<T> vector = groups.load(group);
    const Prefix<Saturating> prefix = warp_scan(SumCounts<T>{count_of}(vector));
    const Saturating group_start{uint64_t(offsets.starts[group])};
    Saturating start = group_start + prefix.before;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      item_starts[lane_index() * N + i] = start.value;
      start = start + count_of(vector[i]);
    }
    __syncwarp();

    const int64_t piece = (task - group) * kPiece;
    const int64_t end = min(min(piece + kPiece, size), (group_start + prefix.total).value);
    for (int64_t output = max(piece, group_start.value) + lane_index(); output < end; output += kWarpSize) {
      int item = 0;
#pragma unroll
      for (int step = ItemGroups<T>::kSize / 2; step > 0; step /= 2)
        item += item_starts[item + step] <= output ? step : 0;
      owners[output] = groups.first_item(group) + item;
      ranks[output] = output - item_starts[item];
    }
  }
  pad<int64_t>({owners, size, {UINT64_MAX}}, total);
  pad<int64_t>({ranks, size, {UINT64_MAX}}, total);
}

}  // namespace

GroupOffsets find_count_offsets(Context& context, const Items& counts, CountTarget total) {
  return visit_width(width_of(counts.dtype), [&]<class T>(T) {
    return visit_groups<T>(counts, [&](const auto& groups) {
      return find_offsets<Saturating, Saturating>(context, groups, SumCounts<T>{CountDecoder(counts.dtype)},
                                                  total);
    });
  });
}

void write_expansion(Context& context, const Items& counts, GroupOffsets offsets, const Expansion& output) {
  if (output.size == 0) return;
  const int64_t tasks = offsets.groups + ceil_div(output.size, kPiece);
  visit_width(width_of(counts.dtype), [&]<class T>(T) {
    visit_groups<T>(counts, [&]<class Groups>(const Groups& groups) {
      launch<expand_kernel<T, Groups>>(context, {ceil_div(tasks * kWarpSize, kThreads), kThreads}, groups,
                                       CountDecoder(counts.dtype), offsets, output.size, output.owners,
                                       output.ranks);
    });
  });
}

}  // namespace gpuops::compact
