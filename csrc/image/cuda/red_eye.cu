// Red-eye removal on a GPU. image/red_eye.h has its steps.
#include "image/cuda/fill.cuh"
#include "image/red_eye.h"

namespace gpuops::image {
namespace {

template <class T>
__global__ void repaint_kernel(Images images, const uint8_t* marks, T* repainted) {
  for (int64_t pixel = grid_thread_index(); pixel < images.count * images.pixels();
       pixel += grid_thread_count()) {
    if (marks[pixel]) repaint_pixel(images, pixel, repainted);
  }
}

}  // namespace

void repaint_marked(Context& context, const Images& images, const uint8_t* marks, void* repainted) {
  const int64_t pixels = images.count * images.pixels();
  visit_sample(images.dtype, [&]<class T>(T) {
    launch<repaint_kernel<T>>(context, grid_stride_shape(pixels), images, marks, static_cast<T*>(repainted));
  });
}

GPUOPS_EXPORT(remove_red_eye, repaint_eyes);

}  // namespace gpuops::image
