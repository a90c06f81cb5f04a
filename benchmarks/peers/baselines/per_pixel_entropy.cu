// The fastest published design with a thread for each pixel. Each thread owns a column of shared counters,
// so that a warp never meets a bank conflict, and a table replaces the logarithms.
#include "peers.h"
#include "pixel_window.cuh"

namespace peers {
namespace {

__global__ void shared_columns(Image image, const float* __restrict__ n_log_n) {
  __shared__ int counters[kLevels][kBlockPixels];
  if (!image.contains(image.x(), image.y())) return;
  const int column = threadIdx.y * kBlockWidth + threadIdx.x;
  for (int level = 0; level < kLevels; ++level) counters[level][column] = 0;
  const int area = image.visit_window([&](int level) { ++counters[level][column]; });
  float sum = 0;
  for (int level = 0; level < kLevels; ++level) sum += n_log_n[counters[level][column]];
  image.write(area, sum);
}

}  // namespace

void per_pixel_entropy(Context& context, const uint8_t* image, int height, int width, float* entropy) {
  launch_for_pixels(context, shared_columns, {image, entropy, height, width},
                    table_of([](int n) { return n * std::log2(n); }));
}

}  // namespace peers
