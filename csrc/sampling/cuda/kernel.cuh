// The one kernel of both operators, and the choice of how many blocks share a row.
//
// A team of blocks copies its row to shared memory, and makes all the reads of row_task.h there. So global
// memory is read once, and written once or not at all. What does not fit on chip is read again each time.
#pragma once

#include <bit>

#include "core/method.h"
#include "device/launch.cuh"
#include "sampling/cuda/methods.h"
#include "sampling/cuda/row.cuh"
#include "sampling/cuda/tuning.h"

namespace gpuops::sampling {
namespace {

using namespace tuning;

template <class T>
__global__ __launch_bounds__(kMostThreads) void sampling_kernel(const __grid_constant__ Task task,
                                                                const __grid_constant__ Layout layout) {
  Row<T> row(task, layout);
  // Each parameter has a warp, so that their loads are in flight together. The first read has a barrier.
  __shared__ Settings settings;
#pragma unroll 1
  for (int which = warp_index(); which < kParameters && lane_index() == 0; which += warp_count())
    settings[which] = task.parameter(which, row.index());
  RowTask(row, settings).run(!task.output);
}

// Returns how many vectors cover any row. One that starts within a vector may need one more.
int64_t vectors_of_rows(const Task& task, int width) {
  const StridedRows& rows = task.rows;
  uint64_t starts = reinterpret_cast<uintptr_t>(task.output ? task.output : rows.values.data);
  for (const int64_t stride : rows.values.row_strides)
    starts |= (task.output ? rows.run_length : stride) * width;
  return ceil_div(rows.run_length * width + (starts % kVectorBytes ? kVectorBytes - width : 0), kVectorBytes);
}

int bins_for(int64_t length) {
  return clamp(std::bit_ceil(uint64_t(length / kLogitsPerBin)), kLeastBins, kMostGroups * kGroupBins);
}

int most_threads(int neighbours) { return kMostThreads / std::bit_ceil(unsigned(neighbours)); }

// Returns how many steps a block can hold, if `neighbours` such blocks share a multiprocessor.
int steps_that_fit(const Layout& layout, int threads, int neighbours) {
  constexpr int kStaticBytes = 640;
  const int bytes = current_device().shared_for_each_of(neighbours) - layout.exchange.bytes - kStaticBytes;
  return clamp(bytes / (threads * kVectorBytes), 1, kMostHeldSteps);
}

// Returns the fewest blocks that hold a row with `neighbours` on each multiprocessor, or one more than a
// cluster has.
template <class T>
int blocks_to_hold(int64_t vectors, int bins, int neighbours) {
  const int threads = most_threads(neighbours);
  for (int blocks = 1; blocks <= kMostBlocksInCluster; ++blocks) {
    const Layout layout(blocks, threads, bins, sizeof(LogitOf<T>));
    if (blocks * threads * steps_that_fit(layout, threads, neighbours) >= vectors) return blocks;
  }
  return kMostBlocksInCluster + 1;
}

template <class T>
void launch_teams(Context& context, const Task& task, int64_t vectors, int blocks, bool is_cluster) {
  const int64_t all_blocks = task.rows.rows * blocks, own_vectors = ceil_div(vectors, blocks);
  if (own_vectors * FullVec<T>::kSize > kLongestPart) {
    throw std::length_error("gpuops: rows of " + std::to_string(task.rows.run_length) +
                            " logits are too long for this GPU, which takes " +
                            std::to_string(blocks * kLongestPart - kVectorBytes) + " in this many rows");
  }
  const int neighbours =
      min(ceil_div(all_blocks, current_device().multiprocessors), kBlocksPerMultiprocessor);
  const int per_thread = kVectorsPerThread;
  const int threads =
      clamp(std::bit_ceil(uint64_t(ceil_div(own_vectors, per_thread))), kWarpSize, most_threads(neighbours));
  Layout layout(blocks, threads, bins_for(task.rows.run_length), sizeof(LogitOf<T>));
  layout.steps = ceil_div(own_vectors, threads);
  layout.held_steps = steps_that_fit(layout, threads, neighbours);
  if (layout.steps <= layout.held_steps && prefers("sampling.row.held", true)) {
    layout.held_steps = layout.steps;
  } else {
    settle_for("sampling.row.reread");
    layout.held_steps = min(layout.held_steps, ceil_div(layout.steps, 2));
  }

  LaunchShape shape{all_blocks, threads, layout.exchange.bytes + layout.held_steps * threads * kVectorBytes};
  if (is_cluster) {
    shape.cluster_blocks = blocks;
  } else {
    shape.is_cooperative = true;
    layout.mirrors = context.scratch<char>(all_blocks * layout.exchange.bytes);
    layout.arrivals = cleared_scratch<uint32_t>(context, task.rows.rows);
  }
  launch<sampling_kernel<T>>(context, shape, task, layout);
}

}  // namespace

template <class T>
void run_on_gpu(Context& context, const Task& task) {
  const int64_t vectors = vectors_of_rows(task, sizeof(T));
  const int64_t idle = current_device().multiprocessors / task.rows.rows;
  const int64_t to_spread = min(idle, vectors / kLeastVectorsOfPart);
  const int bins = bins_for(task.rows.run_length), alone = blocks_to_hold<T>(vectors, bins, 1);
  const int to_hold = alone <= idle ? alone : blocks_to_hold<T>(vectors, bins, kBlocksPerMultiprocessor);

  // A cluster's barriers are several times quicker, so a cooperative team must be much larger to gain.
  const int largest = largest_cluster<sampling_kernel<T>>();
  const int in_cluster = min(max(to_hold, int(min(to_spread, kMostSpreadInCluster))), largest),
            in_grid = min(to_spread, kMostBlocksInTeam);
  if (idle >= 2 && prefers("sampling.cooperative", in_grid >= 2 * in_cluster && to_hold > largest))
    return launch_teams<T>(context, task, vectors, max(in_grid, 2), false);
  if (largest >= 2 && prefers("sampling.cluster", in_cluster >= 2))
    return launch_teams<T>(context, task, vectors, max(in_cluster, 2), true);
  settle_for("sampling.one_block");
  launch_teams<T>(context, task, vectors, 1, true);
}

}  // namespace gpuops::sampling
