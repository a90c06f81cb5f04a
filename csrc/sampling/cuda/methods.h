// kernel.cuh defines this, and a file for each dtype compiles it, so that the four build side by side.
#pragma once

#include "sampling/row_task.h"

namespace gpuops::sampling {

// The task's Numbers must be readable by kernels.
template <class T>
void run_on_gpu(Context&, const Task&);

}  // namespace gpuops::sampling
