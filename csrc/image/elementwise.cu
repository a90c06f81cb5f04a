// Level conversions, and the small steps of red-eye removal.
#include "image/fill.cuh"
// Needs fill_rows.
#include "image/elementwise.h"
#include "image/red_eye.h"

namespace gpuops::image {
namespace {

template <class T>
__global__ void repaint_kernel(Images images, RankedEyes eyes, T* repainted) {
  for (int64_t eye = blockIdx.x; eye < images.count * eyes.candidates; eye += gridDim.x) {
    repaint_eye(images, eyes, eye, threadIdx.x, blockDim.x, repainted);
  }
}

}  // namespace

void repaint_eyes(Context& context, const Images& images, const RankedEyes& eyes, void* repainted) {
  visit_sample(images.dtype, [&]<class T>(T) {
    launch<repaint_kernel<T>>(context, {min(images.count * eyes.candidates, INT32_MAX), 128}, images, eyes,
                              static_cast<T*>(repainted));
  });
}

}  // namespace gpuops::image
