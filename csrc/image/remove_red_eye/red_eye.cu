// The small steps of red-eye removal.
#include "image/fill.cuh"
#include "image/remove_red_eye/red_eye.h"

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

void score_eyes(Context& context, const Images& matches, float* scores) {
  fill_rows(context, scores, matches.count, matches.pixels(), EyeScores{matches});
}

void repaint_eyes(Context& context, const Images& images, const MarkCentres& centres, int64_t radius,
                  void* repainted) {
  const uint8_t* marks = mark_squares(context, images, centres, radius,
                                      [&](auto... arguments) { fill_rows(context, arguments...); });
  const int64_t pixels = images.count * images.pixels();
  visit_sample(images.dtype, [&]<class T>(T) {
    launch<repaint_kernel<T>>(context, grid_stride_shape(pixels), images, marks, static_cast<T*>(repainted));
  });
}

}  // namespace gpuops::image
