// Visits the samples of a batch plane by plane, in either layout, for work whose settings differ by plane.
#pragma once

#include "device/batched.cuh"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "image/fill.h"

namespace gpuops::image {

// Each block takes a piece of one plane. Consecutive blocks take the same pixels of an image's channels, so
// that an interleaved image's cache lines are shared in L2.
struct PlanePieces {
  static constexpr int kThreads = 256;
  static constexpr int kBatch = 8;                       // A thread has this many loads in flight.
  static constexpr int kPixels = 4 * kBatch * kThreads;  // These repay finding a plane's settings.

  Images images;
  uint32_t per_plane;

  explicit PlanePieces(const Images& images)
      : images(images), per_plane(ceil_div(images.pixels(), kPixels)) {}

  int64_t blocks() const { return images.planes() * per_plane; }

  __device__ int64_t plane() const {
    return int64_t(blockIdx.x / images.channels / per_plane) * images.channels + blockIdx.x % images.channels;
  }

  // Calls `visit(pixel, offset, sample)` for this thread's samples. The offset counts through the batch.
  template <class T, class Visit>
  __device__ __forceinline__ void for_each_sample(Visit visit) const {
    const int64_t first = int64_t(blockIdx.x / images.channels % per_plane) * kPixels;
    const int64_t stride = images.pixel_stride(), start = images.plane_start(plane()) + first * stride;
    const int count = min(images.pixels() - first, kPixels);
    for_each_batched<kBatch>(
        threadIdx.x, kThreads, count, [&](int i) { return images.as<T>()[start + i * stride]; },
        [&](int i, T sample) { visit(first + i, start + i * stride, sample); });
  }
};

template <class T, class Result, class Rule>
__global__ __launch_bounds__(PlanePieces::kThreads, 3) void map_samples_kernel(PlanePieces pieces,
                                                                               Result* results, Rule rule) {
  rule(pieces.plane(), [&](const auto result_of) {
    pieces.for_each_sample<T>(
        [&](int64_t pixel, int64_t offset, T sample) { results[offset] = result_of(sample, pixel); });
  });
}

template <class T, class Result, class Rule>
void map_samples(Context& context, const Images& images, Result* results, const Rule& rule) {
  const PlanePieces pieces(images);
  launch<map_samples_kernel<T, Result, Rule>>(context, {pieces.blocks(), PlanePieces::kThreads}, pieces,
                                              results, rule);
}

}  // namespace gpuops::image
