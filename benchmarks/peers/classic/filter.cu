// Four ways to find each kept item's output index, with a thread for each item. Only the last is stable.
#include "classic.h"
#include "device/launch.cuh"

namespace classic {
namespace {

constexpr int kThreads = 256, kWarp = 32;

__device__ int index() { return blockIdx.x * kThreads + threadIdx.x; }

__device__ bool is_kept(const Filtering& job) {
  return index() < job.size && (job.input[index()] & job.mask) >= job.least;
}

// `zero` hides from the compiler that all lanes name one address, or it would turn this into warp_aggregated.
__global__ void global_queue(Filtering job, int zero) {
  if (is_kept(job)) job.output[atomicAdd(job.count + zero * threadIdx.x, 1)] = job.input[index()];
}

// A block queues its items in shared memory, and reserves output slots for all with one global atomic.
__global__ void shared_queue(Filtering job) {
  __shared__ int queue[kThreads], length, start;
  if (threadIdx.x == 0) length = 0;
  __syncthreads();
  if (is_kept(job)) queue[atomicAdd(&length, 1)] = job.input[index()];
  __syncthreads();
  if (threadIdx.x == 0) start = atomicAdd(job.count, length);
  __syncthreads();
  if (threadIdx.x < length) job.output[start + threadIdx.x] = queue[threadIdx.x];
}

// A vote tells each lane its rank among the kept, and one lane reserves output slots for the warp.
__global__ void warp_aggregated(Filtering job) {
  const bool keeps = is_kept(job);
  const uint32_t lane = threadIdx.x % kWarp, keepers = __ballot_sync(~0u, keeps);
  if (keepers == 0) return;
  const int start = __shfl_sync(~0u, lane == 0 ? atomicAdd(job.count, __popc(keepers)) : 0, 0);
  if (keeps) job.output[start + __popc(keepers & ((1u << lane) - 1))] = job.input[index()];
}

__global__ void write_flags(Filtering job, int* flags) {
  if (index() < job.size) flags[index()] = is_kept(job);
}

__global__ void scatter(Filtering job, const int* ends) {
  if (is_kept(job)) job.output[ends[index()] - 1] = job.input[index()];
  if (index() == job.size - 1) *job.count = ends[index()];
}

}  // namespace

void filter(Context& context, Filter design, const Filtering& job) {
  using gpuops::launch;
  const gpuops::LaunchShape shape{gpuops::ceil_div(job.size, kThreads), kThreads};
  if (design == Filter::kScan) {
    int* flags = context.scratch<int>(job.size);
    launch<write_flags>(context, shape, job, flags);
    inclusive_sum(context, flags, job.size);
    return launch<scatter>(context, shape, job, flags);
  }
  gpuops::clear(context, job.count, 1);
  if (design == Filter::kGlobalQueue) launch<global_queue>(context, shape, job, 0);
  if (design == Filter::kSharedQueue) launch<shared_queue>(context, shape, job);
  if (design == Filter::kWarpAggregated) launch<warp_aggregated>(context, shape, job);
}

}  // namespace classic
