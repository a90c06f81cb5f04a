// Chooses the methods of the image operators on a GPU. One without a choice exports itself.
#include "core/method.h"
#include "image/cuda/blur.cuh"
#include "image/cuda/fill.cuh"
#include "image/cuda/methods.cuh"
#include "image/cuda/planes.cuh"
#include "image/cuda/vectors.cuh"
#include "image/equalize_steps.h"
#include "image/match.h"

namespace gpuops::image {
namespace {

// Tiles take a single launch, and each costs about as much as this many taps in whole rasters.
bool are_whole_rasters_quicker(const Images& images, const Blur& blur) {
  constexpr int kTapsPerTile = 12'000, kTapsPerSample = 6, kFewTiles = 1024;
  if (!fits_in_tiles(images, blur)) return true;
  const int64_t tiles = tiles_per_raster(images, blur);
  const int taps = 2 * (blur.max_radius(kAcross) + blur.max_radius(kDown)) + kTapsPerSample;
  return images.rasters() * tiles > kFewTiles && images.raster_length() * taps < tiles * kTapsPerTile;
}

// Interleaving multiplies a tile's halo by the channels. Past this many samples, two copies cost less.
bool are_planes_quicker(const Images& images, const Blur& blur) {
  constexpr int kWideHalo = 64, kFewTaps = 2;
  if (fits_in_tiles(images, blur)) return blur.max_radius(kAcross) * images.channels > kWideHalo;
  return blur.max_radius(kAcross) + blur.max_radius(kDown) > kFewTaps;
}

void blur_slice(Context& context, const Images& images, const Blur& blur, void* blurred) {
  if (images.raster_length() <= kGroupSamples &&
      prefers("gaussian_blur.whole_rasters", are_whole_rasters_quicker(images, blur)))
    return blur_whole_rasters(context, images, blur, blurred);
  if (images.is_interleaved && fits_in_tiles(as_planar(images), blur) &&
      prefers("gaussian_blur.as_planes", are_planes_quicker(images, blur)))
    return blur_as_planes(context, images, blur, blurred);
  if (fits_in_tiles(images, blur) && prefers("gaussian_blur.tiled", true))
    return blur_in_tiles(context, images, blur, blurred);
  settle_for("gaussian_blur.two_passes");
  blur_in_two_passes(context, images, blur, blurred);
}

void blur_images(Context& context, const Images& images, const BlurOptions& options, void* blurred) {
  const Blur blur{options, images.dtype};
  const int64_t tap_bytes =
      blur.own_sigmas ? (blur.sizes[kAcross] + blur.sizes[kDown] + 2) * sizeof(double) : 0;
  for_each_slice(context, images, tap_bytes, blurred, width_of(images.dtype),
                 [&](const Images& slice, int64_t first, void* output) {
                   blur_slice(context, slice, blur.from(first), output);
                 });
}

// A sparse plane is one block's work. A few leave most of the GPU idle, so they must be smaller to gain.
bool are_planes_sparse(const Images& images, const Levels& levels) {
  const bool are_many = images.planes() >= current_device().multiprocessors / 2;
  return images.pixels() <= (are_many ? 4 : 1) * levels.bins();
}

void equalize_images(Context& context, const Images& images, const Tones& tones, const Mask& mask,
                     void* equalized) {
  const CountedSamples counted(images, mask);
  if (is_float(images.dtype)) {
    const Scale* scales =
        find_scales(context, images, counted.planar_mask(context, images, 0), ScaleRule::of(tones));
    return equalize_floats(context, images, scales, counted, equalized);
  }
  const Levels levels = Levels::of(tones);
  if (images.pixels() <= kMaxSide && prefers("equalize.planes.sparse", are_planes_sparse(images, levels)))
    return equalize_sparse_planes(context, images, levels, counted, equalized);
  settle_for("equalize.planes.dense");
  equalize_dense_planes(context, images, levels, counted, equalized);
}

void clahe_band(Context& context, const ClaheJob& job) {
  constexpr int kLeastParts = 4;  // Fewer would not repay two more launches.
  if (const int64_t parts = parts_to_fill_the_gpu(job);
      prefers("clahe.tiles.in_parts", parts >= kLeastParts)) {
    make_tile_tables(context, job, max(parts, 2));
  } else {
    settle_for("clahe.tiles.whole");
    make_tile_tables(context, job, 1);
  }
  if (can_blend_packed(job) && prefers("clahe.packed_tables", true)) return blend_packed(context, job);
  settle_for("clahe.one_by_one");
  blend_one_by_one(context, job);
}

void clahe_images(Context& context, const Images& images, const Tones& tones, const ClaheOptions& options,
                  void* equalized) {
  const Clahe steps(images, tones, options);
  steps.run(context, images, steps.scales_of(context, images), equalized, clahe_band);
}

void tone_map_images(Context& context, const Images& images, int bins, float* mapped) {
  const bool counts_on_chip = bins <= kMaxSharedToneBins && prefers("tone_map.counters.shared", true);
  if (!counts_on_chip) settle_for("tone_map.counters.global");
  for_each_slice(context, images, bins * (sizeof(uint64_t) + sizeof(float)), mapped, sizeof(float),
                 [&](const Images& slice, int64_t, void* output) {
                   tone_map_slice(context, slice, bins, counts_on_chip, static_cast<float*>(output));
                 });
}

}  // namespace

void equalize_by_counts(Context& context, const Images& images, int top, const int64_t* counts,
                        void* equalized) {
  const void* tables = make_level_tables(context, images, top, counts);
  if (images.dtype == DType::kUInt8 && has_usual_stride(images) && prefers("equalize.shared_tables", true))
    return look_up_in_shared_tables(context, images, tables, equalized);
  settle_for("equalize.one_by_one");
  look_up_one_by_one(context, images, top, tables, equalized);
}

void match_by_best_method(Context& context, const MatchJob& job) {
  if (can_sum_directly(job.images, job.window) && prefers("match_template.sums.direct", true)) {
    if (job.window.height >= kTallStack && prefers("match_template.stacked", true))
      return match_directly(context, job, true);
    settle_for("match_template.single");
    return match_directly(context, job, false);
  }
  settle_for("match_template.sums.fourier");
  match_by_fourier(context, job);
}

GPUOPS_EXPORT(gaussian_blur, blur_images);
GPUOPS_EXPORT(equalize, equalize_images);
GPUOPS_EXPORT(clahe, clahe_images);
GPUOPS_EXPORT(tone_map, tone_map_images);
GPUOPS_EXPORT(match_template, match_in_slices);

}  // namespace gpuops::image
