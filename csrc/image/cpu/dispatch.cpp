// Chooses the methods of the image operators on the CPU. One without a choice exports itself.
#include "core/method.h"
#include "image/cpu/fill.h"
#include "image/cpu/methods.h"
#include "image/equalize_steps.h"
#include "image/match.h"

namespace gpuops::image {
namespace {

// A batch of nothing but 8-bit pictures gets the same result sooner as uint8. The CPU can choose that,
// because its host may read the scales. For such a batch this calls `work(bytes, their_output)`, and returns
// true.
template <class Work>
bool through_bytes(Context& context, const Images& images, const Scale* scales, void* output, Work work) {
  if (scales->byte_step == 0) return false;
  const Context::ScratchScope scope(context);
  uint8_t* before = context.scratch<uint8_t>(images.samples());
  if (!narrow_to_bytes(images, scales, before)) return false;
  uint8_t* after = context.scratch<uint8_t>(images.samples());
  work(images.holding(before, DType::kUInt8), after);
  widen_bytes(context, images.holding(after, DType::kUInt8), *scales, images.dtype, output);
  return true;
}

void equalize_levels(Context& context, const Images& images, const Levels& levels,
                     const CountedSamples& counted, void* equalized) {
  if (images.pixels() <= kMaxSide && prefers("equalize.planes.sparse", images.pixels() <= levels.bins() / 2))
    return equalize_sparse_planes(context, images, levels, counted, equalized);
  settle_for("equalize.planes.dense");
  equalize_dense_planes(context, images, levels, counted, equalized);
}

void equalize_images(Context& context, const Images& images, const Tones& tones, const Mask& mask,
                     void* equalized) {
  const CountedSamples counted(images, mask);
  if (!is_float(images.dtype)) return equalize_levels(context, images, Levels::of(tones), counted, equalized);
  const Scale* scales =
      find_scales(context, images, counted.planar_mask(context, images, 0), ScaleRule::of(tones));
  const auto of_bytes = [&](const Images& bytes, void* output) {
    equalize_levels(context, bytes, Levels::of({DType::kUInt8}), counted, output);
  };
  if (!through_bytes(context, images, scales, equalized, of_bytes))
    equalize_floats(context, images, scales, counted, equalized);
}

void clahe_band(Context& context, const ClaheJob& job) {
  constexpr int kLeastPackedArea = 16;  // Smaller tiles would not repay packing their tables.
  make_tile_tables(job);
  if (!job.binning.scales && job.images.pixel_stride() <= 256 &&
      prefers("clahe.packed_tables", job.grid.area() >= kLeastPackedArea))
    return blend_packed(context, job);
  settle_for("clahe.one_by_one");
  blend_one_by_one(context, job);
}

void clahe_images(Context& context, const Images& images, const Tones& tones, const ClaheOptions& options,
                  void* equalized) {
  const Clahe steps(images, tones, options);
  const Scale* scales = steps.scales_of(context, images);
  const auto of_bytes = [&](const Images& bytes, void* output) {
    steps.run(context, bytes, nullptr, output, clahe_band);
  };
  if (!scales || !through_bytes(context, images, scales, equalized, of_bytes))
    steps.run(context, images, scales, equalized, clahe_band);
}

}  // namespace

void match_by_best_method(Context& context, const MatchJob& job) {
  constexpr int kFourierArea = 200;  // From this area on, the Fourier transforms take less time.
  if (can_sum_directly(job.images, job.window) &&
      prefers("match_template.sums.direct", job.window.area() < kFourierArea)) {
    if (job.window.height >= kTallStack && prefers("match_template.stacked", true))
      return match_directly(context, job, true);
    settle_for("match_template.single");
    return match_directly(context, job, false);
  }
  settle_for("match_template.sums.fourier");
  match_by_fourier(context, job);
}

GPUOPS_EXPORT(equalize, equalize_images);
GPUOPS_EXPORT(clahe, clahe_images);
GPUOPS_EXPORT(match_template, match_in_slices);

}  // namespace gpuops::image
