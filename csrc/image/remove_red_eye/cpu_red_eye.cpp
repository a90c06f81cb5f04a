// The small steps of red-eye removal on the CPU.
#include "image/fill.h"
#include "image/remove_red_eye/red_eye.h"

namespace gpuops::image {

void score_eyes(Context& context, const Images& matches, float* scores) {
  fill_rows(context, scores, matches.count, matches.pixels(), EyeScores{matches});
}

void repaint_eyes(Context&, const Images& images, const RankedEyes& eyes, void* repainted) {
  visit_sample(images.dtype, [&]<class T>(T) {
    for (int64_t eye = 0; eye < images.count * eyes.candidates; ++eye)
      repaint_eye(images, eyes, eye, 0, 1, static_cast<T*>(repainted));
  });
}

}  // namespace gpuops::image
