// remove_red_eye.
#pragma once

#include "binding/operators.h"
#include "image/match_template/op.h"
#include "image/op.h"
#include "image/remove_red_eye/red_eye.h"

namespace gpuops::image {

inline Tensor remove_red_eye_op(const Tensor& image, const Tensor& pattern_tensor, int64_t candidates,
                                int64_t radius, double min_score) {
  Call call("remove_red_eye", "image", image);
  const ImageBatch batch("remove_red_eye", call, image);
  call.require(batch->channels == 3, "image must have 3 channels, got shape ", image.sizes());
  const Pattern pattern(call, batch, pattern_tensor);
  call.require(candidates >= 0, "candidates must be at least 0, got ", candidates);
  call.require(radius >= 0, "radius must be at least 0, got ", radius);
  call.require(min_score == min_score, "min_score must be a number, got nan");
  constexpr int kRankingBytes = 40;  // A pixel's matches and score, and the sort's results and scratch.
  const int64_t scratch = pattern.scratch_per_image(batch.images()) + batch->pixels() * kRankingBytes;
  return batch.map(
      call, image.scalar_type(), scratch, [&](Call& call, const Images& slice, int64_t, void* output) {
        tensor_of(slice, output, image.options()).copy_(tensor_of(slice, slice.data, image.options()));
        if (candidates == 0) return;
        float* matched = call.scratch<float>(slice.samples());
        pattern.match(call, slice, matched);

        const Tensor scores = call.empty({slice.count, slice.pixels()}, at::kFloat);
        score_eyes(call, slice.holding(matched, DType::kFloat32), scores.mutable_data_ptr<float>());
        // The sort is stable, so from the end, ties go to the later pixel.
        const Tensor ranking = std::get<1>(operators::radix_sort(scores));
        const MarkCentres centres{.scores = scores.const_data_ptr<float>(),
                                  .ranking = ranking.const_data_ptr<int64_t>(),
                                  .pixels = slice.pixels(),
                                  .candidates = min(candidates, slice.pixels()),
                                  .min_score = min_score};
        repaint_eyes(call, slice, centres, radius, output);
      });
}

}  // namespace gpuops::image
