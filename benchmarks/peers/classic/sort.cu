// Radix sort at one bit a pass: count each block's ones, scan the counts, and scatter, zeros first.
#include "classic.h"
#include "device/launch.cuh"

namespace classic {
namespace {

constexpr int kThreads = 256, kWarp = 32, kBits = 32;

__global__ void count_ones(const uint32_t* __restrict__ keys, int size, int bit, int* ones) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const int count = __syncthreads_count(i < size && (keys[i] >> bit & 1));
  if (threadIdx.x == 0) ones[blockIdx.x] = count;
}

__global__ void scatter(const uint32_t* __restrict__ keys, int size, int bit, const int* ones_through,
                        uint32_t* sorted) {
  __shared__ int ones_in_warp[kThreads / kWarp];
  const int i = blockIdx.x * kThreads + threadIdx.x, lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const uint32_t key = i < size ? keys[i] : 0;
  const bool is_one = key >> bit & 1;
  const uint32_t ones = __ballot_sync(~0u, is_one);
  if (lane == 0) ones_in_warp[warp] = __popc(ones);
  __syncthreads();

  int ones_before = (blockIdx.x ? ones_through[blockIdx.x - 1] : 0) + __popc(ones & ((1u << lane) - 1));
  for (int earlier = 0; earlier < warp; ++earlier) ones_before += ones_in_warp[earlier];
  const int zeros = size - ones_through[gridDim.x - 1];
  if (i < size) sorted[is_one ? zeros + ones_before : i - ones_before] = key;
}

}  // namespace

void one_bit_sort(Context& context, const uint32_t* keys, int size, uint32_t* sorted) {
  const int blocks = gpuops::ceil_div(size, kThreads);
  int* ones = context.scratch<int>(blocks);
  uint32_t* const targets[] = {context.scratch<uint32_t>(size), sorted};
  for (int bit = 0; bit < kBits; ++bit) {
    gpuops::launch<count_ones>(context, {blocks, kThreads}, keys, size, bit, ones);
    inclusive_sum(context, ones, blocks);
    gpuops::launch<scatter>(context, {blocks, kThreads}, keys, size, bit, ones, targets[bit % 2]);
    keys = targets[bit % 2];
  }
}

}  // namespace classic
