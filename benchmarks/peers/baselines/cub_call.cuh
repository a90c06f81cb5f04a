#pragma once

#include "device/launch.cuh"
#include "peers.h"

namespace peers {

// Calls a CUB algorithm twice, as it asks: to size its scratch, and to run. The scratch comes from torch's
// cache, as ours does, so neither side pays for cudaMalloc.
template <class Algorithm>
void call_cub(Context& context, Algorithm algorithm) {
  const auto stream = static_cast<cudaStream_t>(context.stream);
  size_t bytes = 0;
  gpuops::check_cuda(algorithm(nullptr, bytes, stream));
  gpuops::check_cuda(algorithm(context.scratch<char>(bytes + 1), bytes, stream));  // Never null.
}

}  // namespace peers
