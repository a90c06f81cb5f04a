// The probes of launches, of the device's limits, and of uploads.
#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "device/upload.cuh"
#include "probes.h"

namespace probes {
namespace {

PROBE(upload_bytes) {
  check_cuda(cudaMemcpyAsync(a.tensors[0], upload(context, a.tensors[1], a.numbers[0]), a.numbers[0],
                             cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(context.stream)));
}

constexpr int kStaticWords = 256;

// Each block counts itself, by way of its static shared memory.
__global__ void roll_call_kernel(int64_t* blocks) {
  __shared__ volatile int words[kStaticWords];
  words[threadIdx.x % kStaticWords] = 1;
  __syncthreads();
  if (threadIdx.x == 0) atomic_add(blocks, int64_t(words[blockIdx.x % kWarpSize]));
}

PROBE(roll_call) {
  launch<roll_call_kernel>(context, {a.numbers[0], int(a.numbers[1]), int(a.numbers[2]), a.numbers[3] != 0},
                           a.as<int64_t>(0));
}

__global__ void limits_kernel(Device device, int64_t* limits) {
  limits[0] = device.multiprocessors, limits[1] = device.threads_per_multiprocessor;
  limits[2] = device.shared_per_block, limits[3] = device.l2_bytes;
}

PROBE(limits) { launch<limits_kernel>(context, {1, 1}, current_device(), a.as<int64_t>(0)); }

}  // namespace
}  // namespace probes
