// Four kernels with a thread for each pixel, which counts its whole window afresh. The fifth and fastest
// design is ../baselines/per_pixel_entropy.cu.
#include "../baselines/pixel_window.cuh"
#include "classic.h"

namespace classic {
namespace {

using namespace peers;

// An array with a run-time index lives in local memory, which is global memory behind the L1 cache.
__global__ void local_counters(Image image) {
  if (!image.contains(image.x(), image.y())) return;
  int counters[kLevels] = {};
  const int area = image.visit_window([&](int level) { ++counters[level]; });
  float sum = 0;
  for (const int n : counters) sum += n ? n * log2f(n) : 0;
  image.write(area, sum);
}

template <class Counter>
__device__ float sum_by_table(const Counter (&counters)[kLevels], const float* __restrict__ logarithms) {
  float sum = 0;
  for (const int n : counters) sum += n * logarithms[n];
  return sum;
}

// Byte counters take a quarter of the local memory, and a table replaces the logarithms.
__global__ void byte_counters(Image image, const float* logarithms) {
  if (!image.contains(image.x(), image.y())) return;
  uint8_t counters[kLevels] = {};
  const int area = image.visit_window([&](int level) { ++counters[level]; });
  image.write(area, sum_by_table(counters, logarithms));
}

// The block loads each pixel once, into shared memory. The value kLevels marks pixels outside the image.
__global__ void shared_tile(Image image, const float* logarithms) {
  constexpr int kWidth = kBlockWidth + 2 * kRadius, kHeight = kBlockHeight + 2 * kRadius;
  __shared__ uint8_t tile[kHeight][kWidth];
  for (int i = threadIdx.y * kBlockWidth + threadIdx.x; i < kWidth * kHeight; i += kBlockPixels) {
    const int x = blockIdx.x * kBlockWidth + i % kWidth - kRadius;
    const int y = blockIdx.y * kBlockHeight + i / kWidth - kRadius;
    tile[i / kWidth][i % kWidth] = image.contains(x, y) ? image.pixels[y * image.width + x] : kLevels;
  }
  __syncthreads();
  if (!image.contains(image.x(), image.y())) return;
  uint8_t counters[kLevels] = {};
  int area = 0;
  for (int dy = 0; dy <= 2 * kRadius; ++dy) {
    for (int dx = 0; dx <= 2 * kRadius; ++dx) {
      const int level = tile[threadIdx.y + dy][threadIdx.x + dx];
      if (level == kLevels) continue;
      ++counters[level];
      ++area;
    }
  }
  image.write(area, sum_by_table(counters, logarithms));
}

// With every index a constant the counters stay in registers, but the lanes of a warp take different cases.
__global__ void in_registers(Image image, const float* logarithms) {
  if (!image.contains(image.x(), image.y())) return;
  int counters[kLevels] = {};
  const int area = image.visit_window([&](int level) {
    // clang-format off
    switch (level) {
      case 0: ++counters[0]; break;    case 1: ++counters[1]; break;
      case 2: ++counters[2]; break;    case 3: ++counters[3]; break;
      case 4: ++counters[4]; break;    case 5: ++counters[5]; break;
      case 6: ++counters[6]; break;    case 7: ++counters[7]; break;
      case 8: ++counters[8]; break;    case 9: ++counters[9]; break;
      case 10: ++counters[10]; break;  case 11: ++counters[11]; break;
      case 12: ++counters[12]; break;  case 13: ++counters[13]; break;
      case 14: ++counters[14]; break;  case 15: ++counters[15]; break;
    }
    // clang-format on
  });
  image.write(area, sum_by_table(counters, logarithms));
}

}  // namespace

void entropy(Context& context, Entropy design, const uint8_t* pixels, int height, int width, float* result) {
  const Image image{pixels, result, height, width};
  const float* logarithms = table_of([](int n) { return std::log2(n); });
  switch (design) {
    case Entropy::kLocalCounters:
      return launch_for_pixels(context, local_counters, image);
    case Entropy::kByteCounters:
      return launch_for_pixels(context, byte_counters, image, logarithms);
    case Entropy::kSharedTile:
      return launch_for_pixels(context, shared_tile, image, logarithms);
    case Entropy::kRegisters:
      return launch_for_pixels(context, in_registers, image, logarithms);
  }
}

}  // namespace classic
