// The image operators. Each has a folder, with its binding in op.h.
//
// The bindings are compiled as one, since torch's headers take longer to read than all of them to compile.
#include "image/clahe/op.h"
#include "image/equalize/op.h"
#include "image/gaussian_blur/op.h"
#include "image/match_template/op.h"
#include "image/remove_red_eye/op.h"
#include "image/rgb_to_grayscale/op.h"
#include "image/tone_map/op.h"

namespace gpuops::image {

GPUOPS_KERNELS(library) {
  library.impl("clahe", TORCH_FN(clahe_op));
  library.impl("equalize", TORCH_FN(equalize_op));
  library.impl("gaussian_blur", TORCH_FN(gaussian_blur_op));
  library.impl("gaussian_blur.tensor_sigma", TORCH_FN(gaussian_blur_each_op));
  library.impl("match_template", TORCH_FN(match_template_op));
  library.impl("remove_red_eye", TORCH_FN(remove_red_eye_op));
  library.impl("rgb_to_grayscale", TORCH_FN(rgb_to_grayscale_op));
  library.impl("tone_map", TORCH_FN(tone_map_op));
}

}  // namespace gpuops::image
