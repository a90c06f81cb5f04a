// Grayscale. A thread loads three or four vectors and stores one.
#include "device/launch.cuh"
#include "image/cuda/vectors.cuh"
#include "image/grayscale.h"

namespace gpuops::image {
namespace {

constexpr int kThreads = 256;

template <class T, int kPixelStride>
__global__ __launch_bounds__(kThreads) void grayscale_kernel(const T* images, int64_t pixels, int channels,
                                                             uint32_t blocks_per_image, T* gray) {
  constexpr int N = FullVec<T>::kSize;
  const int64_t image = blockIdx.x / blocks_per_image;
  const int64_t first = (int64_t(blockIdx.x % blocks_per_image) * kThreads + threadIdx.x) * N;
  if (first >= pixels) return;
  const int count = min(pixels - first, N);
  const T* samples = images + image * channels * pixels + first * kPixelStride;

  FullVec<T> result;
  if constexpr (kPixelStride == 1) {
    const auto red = load_words<N>(samples, count), green = load_words<N>(samples + pixels, count),
               blue = load_words<N>(samples + 2 * pixels, count);
#pragma unroll
    for (int i = 0; i < N; ++i)
      result[i] = gray_of<T>(sample_of<T>(red, i), sample_of<T>(green, i), sample_of<T>(blue, i));
  } else {
    const auto all = load_words<N * kPixelStride>(samples, count * kPixelStride);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int red = i * kPixelStride;
      result[i] = gray_of<T>(sample_of<T>(all, red), sample_of<T>(all, red + 1), sample_of<T>(all, red + 2));
    }
  }
  store_vector(gray + image * pixels + first, result, count);
}

template <class T, int kPixelStride>
void launch_grayscale(Context& context, const Images& images, void* gray) {
  // Interleaved images are one long run of pixels.
  const int64_t count = kPixelStride == 1 ? images.count : 1,
                pixels = images.pixels() * (images.count / count);
  const int64_t blocks_per_image = ceil_div(pixels, kThreads * FullVec<T>::kSize);
  launch<grayscale_kernel<T, kPixelStride>>(context, {count * blocks_per_image, kThreads}, images.as<T>(),
                                            pixels, images.channels, uint32_t(blocks_per_image),
                                            static_cast<T*>(gray));
}

void to_grayscale(Context& context, const Images& images, void* gray) {
  visit_sample(images.dtype, [&]<class T>(T) {
    visit_usual_stride(images.pixel_stride(),
                       [&](auto stride) { launch_grayscale<T, stride>(context, images, gray); });
  });
}

}  // namespace

GPUOPS_EXPORT(rgb_to_grayscale, to_grayscale);

}  // namespace gpuops::image
