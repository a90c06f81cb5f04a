// Four ways to count RGB samples with atomics. In all of them a thread loads a strip of pixels, so they
// differ only in where the counters are and how often they are touched.
#include "classic.h"
#include "device/launch.cuh"

namespace classic {
namespace {

constexpr int kChannels = 3, kBins = 256, kCounters = kChannels * kBins;
constexpr int kThreads = 512, kWarp = 32;

using Strip = gpuops::Vec<uint8_t, kChannels * kStripPixels>;

template <bool kMergesRuns>
__device__ void count_strips(const Strip* __restrict__ strips, int size, int* counters) {
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < size; i += gridDim.x * kThreads) {
    const Strip strip = strips[i];
#pragma unroll
    for (int channel = 0; channel < kChannels; ++channel) {
      int run = 0;
#pragma unroll
      for (int at = channel; at < Strip::kSize; at += kChannels) {
        ++run;
        const int next = at + kChannels;
        if (kMergesRuns && next < Strip::kSize && strip[next] == strip[at]) continue;
        atomicAdd(counters + channel * kBins + strip[at], run);
        run = 0;
      }
    }
  }
}

// The whole GPU contends for 768 counters.
__global__ void global_atomics(const Strip* strips, int size, int* counts) {
  count_strips<false>(strips, size, counts);
}

// Only a block's threads contend, but each atomic still goes out to the L2 cache.
__global__ void global_copies(const Strip* strips, int size, int* copies) {
  int* own = copies + blockIdx.x * kCounters;
  for (int i = threadIdx.x; i < kCounters; i += kThreads) own[i] = 0;
  __syncthreads();
  count_strips<false>(strips, size, own);
}

// The atomics stay on the multiprocessor. Merging runs saves atomics, but compares every sample.
template <bool kMergesRuns>
__global__ void shared_copies(const Strip* strips, int size, int* copies) {
  __shared__ int own[kCounters];
  for (int i = threadIdx.x; i < kCounters; i += kThreads) own[i] = 0;
  __syncthreads();
  count_strips<kMergesRuns>(strips, size, own);
  __syncthreads();
  for (int i = threadIdx.x; i < kCounters; i += kThreads) copies[blockIdx.x * kCounters + i] = own[i];
}

// A block sums 32 counters, and its warps share out the copies.
__global__ void sum_copies(const int* __restrict__ copies, int size, int* counts) {
  __shared__ int sums[kWarp];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp, counter = blockIdx.x * kWarp + lane;
  if (warp == 0) sums[lane] = 0;
  __syncthreads();
  int sum = 0;
  for (int copy = warp; copy < size; copy += kThreads / kWarp) sum += copies[copy * kCounters + counter];
  atomicAdd(sums + lane, sum);
  __syncthreads();
  if (warp == 0) counts[counter] = sums[lane];
}

}  // namespace

void histogram(Context& context, Histogram design, const uint8_t* samples, int pixels, int* counts) {
  using gpuops::launch;
  const auto* strips = reinterpret_cast<const Strip*>(samples);
  const int size = pixels / kStripPixels;
  const int blocks =
      gpuops::min(gpuops::ceil_div(size, kThreads), gpuops::current_device().resident_blocks(kThreads, 0));
  const gpuops::LaunchShape shape{blocks, kThreads};
  if (design == Histogram::kGlobal) {
    gpuops::clear(context, counts, kCounters);
    return launch<global_atomics>(context, shape, strips, size, counts);
  }
  int* copies = context.scratch<int>(blocks * kCounters);
  if (design == Histogram::kGlobalCopies) launch<global_copies>(context, shape, strips, size, copies);
  if (design == Histogram::kSharedCopies) launch<shared_copies<false>>(context, shape, strips, size, copies);
  if (design == Histogram::kMergedRuns) launch<shared_copies<true>>(context, shape, strips, size, copies);
  launch<sum_copies>(context, {kCounters / kWarp, kThreads}, copies, blocks, counts);
}

}  // namespace classic
