// The small steps of red-eye removal. A block repaints around each candidate.
#include "image/fill.cuh"
#include "image/remove_red_eye/red_eye.h"

namespace gpuops::image {
namespace {

template <class T>
__global__ void repaint_kernel(Images images, RankedEyes eyes, T* repainted) {
  for (int64_t eye = blockIdx.x; eye < images.count * eyes.candidates; eye += gridDim.x) {
    repaint_eye(images, eyes, eye, threadIdx.x, blockDim.x, repainted);
  }
}

}  // namespace

void score_eyes(Context& context, const Images& matches, float* scores) {
  fill_rows(context, scores, matches.count, matches.pixels(), EyeScores{matches});
}

void repaint_eyes(Context& context, const Images& images, const RankedEyes& eyes, void* repainted) {
  visit_sample(images.dtype, [&]<class T>(T) {
    launch<repaint_kernel<T>>(context, {min(images.count * eyes.candidates, INT32_MAX), 128}, images, eyes,
                              static_cast<T*>(repainted));
  });
}

}  // namespace gpuops::image
