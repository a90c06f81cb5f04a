// match_template.
#pragma once

#include "image/match_template/match.h"
#include "image/op.h"

namespace gpuops::image {

struct Pattern {
  TemplateShape window;
  Tensor values;

  Pattern(const Call& call, const ImageBatch& batch, const Tensor& pattern) {
    call.real_dtype("template", pattern);
    call.require(pattern.dim() == 3 && pattern.size(0) == batch->channels, "template must have the shape [",
                 batch->channels, ", h, w], got ", pattern.sizes());
    for (const int64_t side : pattern.sizes().slice(1)) {
      call.require_between("the height and width of template", side, 1, kMaxTemplateSide);
    }
    window = {int(pattern.size(1)), int(pattern.size(2))};
    values = pattern.to(at::kDouble).contiguous();
  }

  // Backends round the padded planes up to whole runs and stacks, or tiles.
  int64_t scratch_per_image(const Images& images) const {
    return int64_t(images.height + 2 * window.height + 8) * (images.width + 2 * window.width + 64) *
           images.channels * max(width_of(images.dtype), sizeof(float));
  }

  void match(Call& call, const Images& images, void* matches) const {
    match_template(call, images, window, values.const_data_ptr<double>(), static_cast<float*>(matches));
  }
};

inline Tensor match_template_op(const Tensor& image, const Tensor& pattern_tensor) {
  Call call("match_template", "image", image);
  const ImageBatch batch("match_template", call, image);
  const Pattern pattern(call, batch, pattern_tensor);
  return batch.map(
      call, at::kFloat, pattern.scratch_per_image(batch.images()),
      [&](Call& call, const Images& slice, int64_t, void* output) { pattern.match(call, slice, output); });
}

}  // namespace gpuops::image
