// Chooses how the GPU slides the window, and prepares that window.
#include <cstring>

#include "entropy/strategies.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kThreads = 256;

// Part of a footprint that is on the host. As a kernel's argument it needs no wait, and a graph records it.
struct Parcel {
  uint8_t bytes[4000];
};

__global__ void unpack_kernel(const __grid_constant__ Parcel parcel, int size, uint8_t* footprint) {
  for (int i = threadIdx.x; i < size; i += blockDim.x) footprint[i] = parcel.bytes[i];
}

const uint8_t* upload(Context& context, const uint8_t* footprint, int size) {
  uint8_t* copy = context.scratch<uint8_t>(size);
  Parcel parcel;
  for (int done = 0; done < size; done += sizeof(parcel)) {
    const int part = min(size - done, sizeof(parcel));
    std::memcpy(parcel.bytes, footprint + done, part);
    launch<unpack_kernel>(context, {1, kThreads}, parcel, part, copy + done);
  }
  return copy;
}

// All blocks fill the tables, and the first lists the runs. Their order does not matter to a sum of integers.
__global__ void plan_kernel(Window window, Padding padding, int code_bytes, Plan plan) {
  if (const int n = grid_thread_index(); n <= window.extent.size()) {
    plan.n_log_n[n] = n_log_n(n);
    plan.steps[n] = n_log_n(n + 1) - n_log_n(n);
  }
  if (blockIdx.x > 0) return;
  __shared__ Plan::Header header;
  if (threadIdx.x == 0) header = {};
  __syncthreads();
  for (int column = threadIdx.x; column < window.extent.depth * window.extent.width; column += blockDim.x) {
    for_each_run(window, padding, column, [&](Run run) {
      plan.runs[atomicAdd(&header.runs, 1)] = {run.top * code_bytes, run.bottom * code_bytes};
      atomicAdd(&header.area, int((run.bottom - run.top) / padding.row_pitch));
    });
  }
  __syncthreads();
  if (threadIdx.x == 0) *plan.header = header;
}

}  // namespace

Plan make_plan(Context& context, const Window& window, const Padding& padding, int code_bytes) {
  const int size = window.extent.size();
  Window on_device = window;
  if (window.is_footprint_on_host) on_device.footprint = upload(context, window.footprint, size);
  const Plan plan{context.scratch<Plan::Header>(1), context.scratch<Run>(most_runs(window)),
                  context.scratch<int64_t>(size + 1), context.scratch<int32_t>(size + 1)};
  launch<plan_kernel>(context, {ceil_div(size + 1, kThreads), kThreads}, on_device, padding, code_bytes,
                      plan);
  return plan;
}

void compute(Context& context, const Images& images, const Levels& levels, const Window& window,
             float* entropy) {
  if (slide_in_registers(context, images, levels, window, entropy)) return;
  if (slide_by_threads(context, images, levels, window, entropy)) return;
  slide_by_warps(context, images, levels, window, entropy);
}

}  // namespace gpuops::entropy
