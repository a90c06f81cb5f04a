// Equalization of small planes, each by one block, with no table in global memory.
//
// The block marks the plane's levels in a bitmap. The set bits before a level's own number it among those
// that occur, and that is the slot of its counter. If the counters do not fit, it takes them in turns.
#include "device/atomic.cuh"
#include "device/batched.cuh"
#include "device/block/cumulative.cuh"
#include "device/block/reduce.cuh"
#include "device/block/scan.cuh"
#include "device/launch.cuh"
#include "image/equalize.h"

namespace gpuops::image {
namespace {

constexpr int kMaxThreads = 1024;

// Stores the sum of the counts before each, and returns the total. It ends with a barrier.
template <class CountOf>
__device__ __forceinline__ uint32_t store_running_sums(int length, CountOf count_of, uint32_t* sums) {
  const int share = ceil_div<int>(length, blockDim.x) | 1;  // An even share would put a warp in few banks.
  const int first = threadIdx.x * share;
  const CumulativeCounts<kAnyThreads, uint32_t, CountOf> cumulative(first, clamp(length - first, 0, share),
                                                                    count_of);
  cumulative.for_each([&](auto at) { sums[at.bin] = at.below; });
  __syncthreads();
  return cumulative.total();
}

template <class T>
__global__ __launch_bounds__(kMaxThreads) void sparse_kernel(Images images, int top,
                                                             const uint8_t* __restrict__ masks,
                                                             uint32_t capacity, T* __restrict__ equalized) {
  const int words = top / 32 + 1, pixels = images.pixels();
  uint32_t *bitmap = dynamic_shared<uint32_t>(), *bits_before = bitmap + words, *counts = bits_before + words;
  const int64_t start = images.plane_start(blockIdx.x), stride = images.pixel_stride();
  const T* __restrict__ samples = images.as<T>();
  const uint8_t* mask = masks ? masks + int64_t(blockIdx.x) * pixels : nullptr;
  const auto for_each_pixel = [&](auto visit) {
    constexpr int kBatch = 4;  // A thread has this many loads in flight.
    for_each_batched<kBatch>(
        threadIdx.x, blockDim.x, pixels,
        [&](int pixel) -> uint32_t { return samples[start + pixel * stride]; }, visit);
  };
  const auto is_counted = [&](int pixel) { return !mask || mask[pixel]; };
  const auto slot_of = [&](uint32_t level) {
    return bits_before[level / 32] + __popc(bitmap[level / 32] & ((1u << level % 32) - 1));
  };

  for (int i = threadIdx.x; i < words; i += blockDim.x) bitmap[i] = 0;
  __syncthreads();
  uint32_t own_brightest = 0;
  for_each_pixel([&](int pixel, uint32_t level) {
    atomic_or(bitmap + level / 32, 1u << level % 32);
    if (is_counted(pixel)) own_brightest = max(own_brightest, level);
  });
  const uint32_t brightest = block_reduce(own_brightest, Maximum{});
  const uint32_t distinct =
      store_running_sums(words, [&](int i) -> uint32_t { return __popc(bitmap[i]); }, bits_before);

  for (uint32_t first = 0, darker = 0; first < distinct; first += capacity) {
    const uint32_t slots = min(distinct - first, capacity);
    for (int i = threadIdx.x; i < slots; i += blockDim.x) counts[i] = 0;
    __syncthreads();
    uint32_t own_below = 0;
    for_each_pixel([&](int pixel, uint32_t level) {
      if (!is_counted(pixel)) return;
      own_below += level < brightest;
      if (const uint32_t slot = slot_of(level) - first; slot < slots) atomic_add(counts + slot, 1);
    });
    const uint32_t below_brightest = block_reduce(own_below, Add{});
    const uint32_t total = store_running_sums(slots, [&](int i) { return counts[i]; }, counts);
    for_each_pixel([&](int pixel, uint32_t level) {
      if (const uint32_t slot = slot_of(level) - first; slot < slots)
        equalized[start + pixel * stride] =
            equalized_level<T>(level, darker + counts[slot], below_brightest, top);
    });
    darker += total;
    __syncthreads();
  }
}

}  // namespace

void equalize_sparse(Context& context, const Images& images, int top, const uint8_t* mask, void* equalized) {
  constexpr int kStaticBytes = 1024;
  const int words = top / 32 + 1, pixels = images.pixels();
  const int most_slots = (current_device().shared_per_block - kStaticBytes) / sizeof(uint32_t) - 2 * words;
  const int capacity = min(min(pixels, top + 1), most_slots);
  const int threads = min(round_up(ceil_div(max(pixels, words), 8), kWarpSize), kMaxThreads);
  const LaunchShape shape{images.planes(), threads, int((2 * words + capacity) * sizeof(uint32_t))};
  visit_unsigned_sample(images.dtype, [&]<class T>(T) {
    launch<sparse_kernel<T>>(context, shape, images, top, mask, uint32_t(capacity),
                             static_cast<T*>(equalized));
  });
}

}  // namespace gpuops::image
