// Red-eye removal on the CPU. image/red_eye.h has its steps.
#include "image/red_eye.h"
#include "image/cpu/fill.h"

namespace gpuops::image {

void repaint_marked(Context&, const Images& images, const uint8_t* marks, void* repainted) {
  const int64_t pixels = images.count * images.pixels();
  visit_sample(images.dtype, [&]<class T>(T) {
    parallel_each(pixels, 1, [&](int64_t pixel) {
      if (marks[pixel]) repaint_pixel(images, pixel, static_cast<T*>(repainted));
    });
  });
}

GPUOPS_EXPORT(remove_red_eye, repaint_eyes);

}  // namespace gpuops::image
