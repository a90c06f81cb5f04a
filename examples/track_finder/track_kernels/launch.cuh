// Runs a step with a thread for each item. Neighbouring items are close in time, so a warp shares the cache
// lines of the hits that it looks up.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace tracks {

constexpr int kThreads = 128;
constexpr int kLeastBlocks = 6;  // On a multiprocessor. Left to itself, the compiler spills to fit more.

template <class Step>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    step_kernel(const Step step, int64_t begin, int64_t end) {
  const int64_t i = begin + int64_t(blockIdx.x) * kThreads + threadIdx.x;
  if (i < end) step(i);
}

template <class Step>
cudaError_t launch(const Step& step, int64_t begin, int64_t end, cudaStream_t stream) {
  if (begin == end) return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3((end - begin + kThreads - 1) / kThreads);
  config.blockDim = dim3(kThreads);
  config.stream = stream;
  return cudaLaunchKernelEx(&config, step_kernel<Step>, step, begin, end);
}

}  // namespace tracks
