// The small steps of red-eye removal on the CPU.
#include "image/fill.h"
#include "image/remove_red_eye/red_eye.h"

namespace gpuops::image {

void score_eyes(Context& context, const Images& matches, float* scores) {
  fill_rows(context, scores, matches.count, matches.pixels(), EyeScores{matches});
}

void repaint_eyes(Context& context, const Images& images, const MarkCentres& centres, int64_t radius,
                  void* repainted) {
  const uint8_t* marks = mark_squares(context, images, centres, radius,
                                      [&](auto... arguments) { fill_rows(context, arguments...); });
  const int64_t pixels = images.count * images.pixels();
  visit_sample(images.dtype, [&]<class T>(T) {
    parallel_each(pixels, 1, [&](int64_t pixel) {
      if (marks[pixel]) repaint_pixel(images, pixel, static_cast<T*>(repainted));
    });
  });
}

}  // namespace gpuops::image
