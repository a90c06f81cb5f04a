// Writes the indices of the kept boxes, in the order of their ranks.
//
// Each block takes a stretch of the ranks. There is only a bit for each box, so every block counts all of
// them itself, and no block waits for another.
#include "device/block/reduce.cuh"
#include "device/block/scan.cuh"
#include "device/padded_output.cuh"
#include "nms/cuda/steps.cuh"
#include "nms/cuda/tuning.h"

namespace gpuops::nms {
namespace {

constexpr int kThreads = tuning::kListingThreads;

__global__ void __launch_bounds__(kThreads) list_indices(const Workspace work, const Kept kept) {
  await_earlier_kernels();
  const int64_t stretch = round_up(ceil_div<int64_t>(work.count, gridDim.x), kThreads);
  const int64_t begin = blockIdx.x * stretch, end = min<int64_t>(begin + stretch, work.count);

  int before = 0, total = 0;
  for (int word = threadIdx.x; word < work.tiles; word += kThreads) {
    const int count = __popc(work.kept_by_rank[word]);
    total += count, before += word < begin / kTile ? count : 0;
  }
  before = block_reduce(before, Add{}), total = block_reduce(total, Add{});
  if (grid_thread_index() == 0) kept.count.set(total);

  for (int64_t first = begin; first < end; first += kThreads) {
    const int64_t rank = first + threadIdx.x;
    const int is_kept = rank < end && work.kept_by_rank[rank / kTile] >> rank % kTile & 1;
    const Prefix<int> slot = block_scan<kThreads>(is_kept);
    if (is_kept && before + slot.before < kept.size)
      kept.indices[before + slot.before] = work.index_by_rank[rank];
    before += slot.total;
  }
  pad<uint64_t>({kept.indices, kept.size, {UINT64_MAX, UINT64_MAX}}, total);
}

}  // namespace

void list_kept(Context& context, const Workspace& work, const Kept& kept) {
  const int64_t blocks =
      clamp(ceil_div(max(kept.size, work.count), kThreads), 1, current_device().multiprocessors);
  launch<list_indices>(context, dependent({blocks, kThreads}), work, kept);
}

}  // namespace gpuops::nms
