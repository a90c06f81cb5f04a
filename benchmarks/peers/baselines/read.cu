// The read ceiling: no kernel that must see every byte can be faster.
#include "device/launch.cuh"
#include "peers.h"

namespace peers {
namespace {

constexpr int kThreads = 1024;

__global__ __launch_bounds__(kThreads) void read_all(const uint4* __restrict__ data, int64_t vectors,
                                                     uint32_t* sink) {
  uint32_t parity = 0;
#pragma unroll 4
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < vectors; i += gridDim.x * kThreads) {
    const uint4 vector = data[i];
    parity ^= vector.x ^ vector.y ^ vector.z ^ vector.w;
  }
  if (parity == 0x9e3779b9) *sink = parity;  // The compiler cannot rule this out, so the loads stay.
}

}  // namespace

void read(Context& context, const void* data, int64_t vectors) {
  gpuops::launch<read_all>(context, {gpuops::current_device().resident_blocks(kThreads, 0), kThreads},
                           static_cast<const uint4*>(data), vectors, context.scratch<uint32_t>(1));
}

}  // namespace peers
