// Transposes through tiles in shared memory, whose shape follows the matrix's: a thin one has thin tiles.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "sort/columns.h"

namespace gpuops::sort {
namespace {

constexpr int kThreads = 256, kTileBits = 12, kItems = (1 << kTileBits) / kThreads;

template <class From, class To>
__global__ __launch_bounds__(kThreads) void transpose_kernel(Transposition job, int width_bits) {
  // An odd pitch puts a column's items in different banks. Two wide, that is half as much again.
  __shared__ Register<From> tile[(3 << kTileBits) / 2 - (sizeof(From) == 8)];
  const int height_bits = kTileBits - width_bits, pitch = 1 << width_bits | 1;
  const uint32_t across = ceil_div(job.width, 1 << width_bits), down = ceil_div(job.height, 1 << height_bits);
  const int64_t left = int64_t(blockIdx.x % across) << width_bits;
  const int64_t top = int64_t(blockIdx.x / across % down) << height_bits;
  const int64_t slab = blockIdx.x / across / down * job.height * job.width;
  const int width = min(job.width - left, 1 << width_bits), height = min(job.height - top, 1 << height_bits);
  const From* input = static_cast<const From*>(job.input) + slab + top * job.width + left;
  To* output = static_cast<To*>(job.output) + slab + left * job.height + top;
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    const int i = k * kThreads + threadIdx.x, y = i >> width_bits, x = i - (y << width_bits);
    if (y < height && x < width) tile[y * pitch + x] = __ldg(input + y * job.width + x);
  }
  __syncthreads();
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    const int i = k * kThreads + threadIdx.x, x = i >> height_bits, y = i - (x << height_bits);
    if (y < height && x < width) output[x * job.height + y] = tile[y * pitch + x];
  }
}

}  // namespace

void transpose(Context& context, const Transposition& job) {
  const auto bits_for = [](int64_t size) { return int(std::bit_width(uint64_t(size - 1))); };
  const int width_bits = min(bits_for(job.width), kTileBits - min(bits_for(job.height), kTileBits / 2));
  const int64_t tiles =
      job.slabs * ceil_div(job.width, 1 << width_bits) * ceil_div(job.height, 1 << (kTileBits - width_bits));
  job.visit_types([&]<class From, class To>(From, To) {
    launch<transpose_kernel<From, To>>(context, {tiles, kThreads}, job, width_bits);
  });
}

}  // namespace gpuops::sort
