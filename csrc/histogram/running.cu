// The steps of a running histogram before and after the counting.
#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "histogram/running.h"

namespace gpuops::histogram {
namespace {

__global__ void grow_kernel(Update update) {
  for (int64_t row = grid_thread_index(); row < update.rows; row += grid_thread_count()) update.grow(row);
}

__global__ void old_counts_kernel(Update update) {
  for (int64_t i = grid_thread_index(); i < update.rows * update.bins; i += grid_thread_count()) {
    if (update.old_counts[i] == 0) continue;
    if (int64_t* heir = update.heir_of(i / update.bins, i % update.bins))
      atomic_add(heir, update.old_counts[i]);
  }
}

}  // namespace

void grow_grids(Context& context, const Update& update) {
  launch<grow_kernel>(context, grid_stride_shape(update.rows), update);
}

void add_old_counts(Context& context, const Update& update) {
  launch<old_counts_kernel>(context, grid_stride_shape(update.rows * update.bins), update);
}

}  // namespace gpuops::histogram
