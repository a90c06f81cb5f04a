// The steps of a running histogram before and after the counting.
#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "histogram/running.h"

namespace gpuops::histogram {
namespace {

__global__ void grow_kernel(RunningUpdate update) {
  for (int64_t row = grid_thread_index(); row < update.rows; row += grid_thread_count()) update.grow(row);
}

__global__ void old_counts_kernel(RunningUpdate update) {
  for (int64_t i = grid_thread_index(); i < update.rows * update.bins(); i += grid_thread_count()) {
    if (update.before.counts[i] == 0) continue;
    if (int64_t* counter = update.new_counter_of(i / update.bins(), i % update.bins()))
      atomic_add(counter, update.before.counts[i]);
  }
}

__global__ void store_kernel(RunningUpdate update) {
  for (int64_t i = grid_thread_index(); i < update.rows * update.bins(); i += grid_thread_count()) {
    update.before.counts[i] = update.after.counts[i];
    if (i < update.rows) update.before.grids[i] = update.after.grids[i];
  }
}

// Returns the event that ends the queue's last update on this GPU, or null during a capture. The caller holds
// the queue's mutex.
cudaEvent_t event_of(const Context& context, int queue) {
  cudaStreamCaptureStatus status;
  check_cuda(cudaStreamIsCapturing(static_cast<cudaStream_t>(context.stream), &status));
  if (status != cudaStreamCaptureStatusNone) return nullptr;
  static std::vector<cudaEvent_t> events(device_count() * kQueues);
  cudaEvent_t& event = events[current_device().index * kQueues + queue];
  if (!event) check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return event;
}

}  // namespace

void grow_grids(Context& context, const RunningUpdate& update) {
  launch<grow_kernel>(context, grid_stride_shape(update.rows), update);
}

void add_old_counts(Context& context, const RunningUpdate& update) {
  launch<old_counts_kernel>(context, grid_stride_shape(update.rows * update.bins()), update);
}

void store_update(Context& context, const RunningUpdate& update) {
  launch<store_kernel>(context, grid_stride_shape(update.rows * update.bins()), update);
}

// Waiting for an event that was never recorded does nothing.
void await_last_update(Context& context, int queue) {
  if (const cudaEvent_t event = event_of(context, queue))
    check_cuda(cudaStreamWaitEvent(static_cast<cudaStream_t>(context.stream), event, 0));
}

void mark_end_of_update(Context& context, int queue) {
  if (const cudaEvent_t event = event_of(context, queue))
    check_cuda(cudaEventRecord(event, static_cast<cudaStream_t>(context.stream)));
}

}  // namespace gpuops::histogram
