// Grayscale on the CPU.
#include "image/fill.h"
#include "image/rgb_to_grayscale/grayscale.h"

namespace gpuops::image {

void to_grayscale(Context&, const Images& images, void* gray) {
  visit_sample(images.dtype, [&]<class T>(T) {
    for_each_piece(images.count, images.pixels(), 1, [&](int64_t image, int64_t begin, int64_t end) {
      const T* __restrict red = images.as<T>() + images.image_start(image);
      T* __restrict output = static_cast<T*>(gray) + image * images.pixels();
      visit_stride(images.pixel_stride(), [=, pixels = images.pixels()](auto stride) {
        const int64_t next = stride == 1 ? pixels : 1;
        for (int64_t i = begin; i < end; ++i)
          output[i] = gray_of(red[i * stride], red[i * stride + next], red[i * stride + 2 * next]);
      });
    });
  });
}

}  // namespace gpuops::image
