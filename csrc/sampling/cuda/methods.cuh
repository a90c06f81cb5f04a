// What dispatch.cu and the kernel's files offer each other.
#pragma once

#include "device/launch.cuh"
#include "sampling/cuda/layout.cuh"
#include "sampling/row_task.h"

namespace gpuops::sampling {

struct Plan {
  LaunchShape shape;
  Layout layout;  // It still lacks the scratch of a cooperative launch.
};

// dispatch.cu. The kernel's clusters may have up to `largest_cluster` blocks.
Plan choose_plan(const Task&, int largest_cluster);

// kernel.cuh. A file for each dtype compiles it, so that the four build side by side. The task's Numbers must
// be readable by kernels.
template <class T>
void run_on_gpu(Context&, const Task&);

// shortlist.cu. Every row has this k, which is at most its length and kLongestShortlist.
void run_on_shortlist(Context&, const Task&, int k);

}  // namespace gpuops::sampling
