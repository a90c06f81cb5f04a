// The example's Grade step under dynamic parallelism: a GPU thread for each bunch launches its kernel.
#include <algorithm>

#include "association.h"
#include "launch.cuh"

namespace tracks {

// By default the device holds 2,048 launches that have not finished, and refuses more.
constexpr int64_t kBunchesAtOnce = 1024;
constexpr int kWarpSize = 32;

__global__ void launch_bunches(const Grade step, const int64_t* starts, int64_t bunches) {
  const int bunch = blockIdx.x * kWarpSize + threadIdx.x;
  if (bunch >= bunches) return;
  const int64_t begin = starts[bunch], end = starts[bunch + 1];
  const unsigned blocks = (end - begin + kThreads - 1) / kThreads;
  if (blocks > 0) step_kernel<<<blocks, kThreads, 0, cudaStreamFireAndForget>>>(step, begin, end);
}

// `starts` is on the device. Returns a cudaError_t.
extern "C" int dynamic_parallelism(const Grade* step, const int64_t* starts, int64_t bunches,
                                   cudaStream_t stream) {
  for (int64_t first = 0; first < bunches; first += kBunchesAtOnce) {
    const int64_t count = std::min(bunches - first, kBunchesAtOnce);
    launch_bunches<<<(count + kWarpSize - 1) / kWarpSize, kWarpSize, 0, stream>>>(*step, starts + first,
                                                                                  count);
  }
  return cudaGetLastError();
}

}  // namespace tracks
