// The one kernel of both operators.
//
// A team of blocks copies its row to shared memory, and makes all the reads of row_task.h there. So global
// memory is read once, and written once or not at all. What does not fit on chip is read again each time.
#pragma once

#include "sampling/cuda/methods.cuh"
#include "sampling/cuda/row.cuh"
#include "sampling/cuda/tuning.h"

namespace gpuops::sampling {
namespace {

template <class T>
__global__ __launch_bounds__(tuning::kMostThreads) void sampling_kernel(
    const __grid_constant__ Task task, const __grid_constant__ Layout layout) {
  Row<T> row(task, layout);
  // Each parameter has a warp, so that their loads are in flight together. The first read has a barrier.
  __shared__ Settings settings;
#pragma unroll 1
  for (int which = warp_index(); which < kParameters && lane_index() == 0; which += warp_count())
    settings[which] = task.parameter(which, row.index());
  RowTask(row, settings).run(!task.output);
}

}  // namespace

template <class T>
void run_on_gpu(Context& context, const Task& task) {
  const Plan plan = choose_plan(task, largest_cluster<sampling_kernel<T>>());
  Layout layout = plan.layout;
  if (plan.shape.is_cooperative) {
    layout.mirrors = context.scratch<char>(plan.shape.blocks * layout.exchange.bytes);
    layout.arrivals = cleared_scratch<uint32_t>(context, task.rows.rows);
  }
  launch<sampling_kernel<T>>(context, plan.shape, task, layout);
}

}  // namespace gpuops::sampling
