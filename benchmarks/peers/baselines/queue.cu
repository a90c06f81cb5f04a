// The output queue: each kept item gets its index with an atomic on one global counter. Seeing that all
// lanes add 1 to the same address, today's compiler merges a warp's atomics into one.
#include "device/launch.cuh"
#include "peers.h"

namespace peers {
namespace {

constexpr int kThreads = 256;

__global__ void enqueue(const int* __restrict__ input, int size, int limit, int* output, int* count) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  if (i < size && input[i] < limit) output[atomicAdd(count, 1)] = input[i];
}

}  // namespace

void queue_below(Context& context, const int* input, int size, int limit, int* output, int* count) {
  gpuops::clear(context, count, 1);
  gpuops::launch<enqueue>(context, {gpuops::ceil_div(size, kThreads), kThreads}, input, size, limit, output,
                          count);
}

}  // namespace peers
