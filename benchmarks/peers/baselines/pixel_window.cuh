// Shared by the entropy kernels that give each pixel a thread: a 5x5 window, 16 levels, and blocks of 32x8.
#pragma once

#include <cmath>

#include "device/launch.cuh"

namespace peers {

constexpr int kLevels = 16, kRadius = 2, kArea = 25;
constexpr int kBlockWidth = 32, kBlockHeight = 8, kBlockPixels = kBlockWidth * kBlockHeight;

struct Image {
  const uint8_t* pixels;
  float* entropy;
  int height, width;

  __device__ static int x() { return blockIdx.x * kBlockWidth + threadIdx.x; }
  __device__ static int y() { return blockIdx.y * kBlockHeight + threadIdx.y; }
  __device__ bool contains(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }

  // Calls `visit` with each level in this thread's window, and returns how many there were.
  template <class Visit>
  __device__ int visit_window(Visit visit) const {
    const int center_x = x(), center_y = y();
    int area = 0;
#pragma unroll 1  // Unrolled, the 25 bounds tests run out of predicate registers.
    for (int row = center_y - kRadius; row <= center_y + kRadius; ++row) {
      const uint8_t* middle = pixels + (row * width + center_x);
      for (int dx = -kRadius; dx <= kRadius; ++dx) {
        if (!contains(center_x + dx, row)) continue;
        visit(middle[dx]);
        ++area;
      }
    }
    return area;
  }

  // The entropy is log2(area) - sum(n log2 n) / area, over the levels' counts n.
  __device__ void write(int area, float sum) const { entropy[y() * width + x()] = log2f(area) - sum / area; }
};

// Returns a table of f(n) for each count that a window can hold, which is made once and kept. It is in global
// memory because lanes read different entries, and constant memory would serve those one at a time.
template <class F>
const float* table_of(F f) {
  static const float* const table = [&] {
    float values[kArea + 1] = {}, *copy;
    for (int n = 1; n <= kArea; ++n) values[n] = f(n);
    gpuops::check_cuda(cudaMalloc(&copy, sizeof values));
    gpuops::check_cuda(cudaMemcpy(copy, values, sizeof values, cudaMemcpyHostToDevice));
    return copy;
  }();
  return table;
}

template <class... Arguments>
void launch_for_pixels(const gpuops::Context& context, void (*kernel)(Image, Arguments...), Image image,
                       Arguments... arguments) {
  const dim3 blocks(gpuops::ceil_div(image.width, kBlockWidth), gpuops::ceil_div(image.height, kBlockHeight));
  const auto stream = static_cast<cudaStream_t>(context.stream);
  kernel<<<blocks, dim3(kBlockWidth, kBlockHeight), 0, stream>>>(image, arguments...);
  gpuops::check_cuda(cudaGetLastError());
}

}  // namespace peers
