// Finds black and white on the CPU, and converts 8-bit pictures to bytes and back.
#include <algorithm>
#include <atomic>
#include <mutex>

#include "host/extremes.h"
#include "image/cpu/fill.h"
#include "image/cpu/methods.h"

namespace gpuops::image {
namespace {

// Samples are widened in blocks that stay in the first-level cache.
constexpr int kBlock = 1024;

template <class T>
void survey(const Images& images, const uint8_t* mask, const ScaleRule& rule, const Surveys& surveys) {
  using R = Real<T>;
  std::mutex merging;
  for_each_piece(images.planes(), images.pixels(), 1, [&](int64_t plane, int64_t begin, int64_t end) {
    const ByteLevels<T> levels(rule.byte_step, rule.is_whole);
    Extremes<R> seen;
    int is_finer = !levels;
    for (int64_t first = begin; first < end; first += kBlock) {
      const int count = min(end - first, kBlock);
      R block[kBlock];
      visit_stride(images.pixel_stride(), [&](auto stride) {
        const T* samples = images.as<T>() + images.plane_start(plane) + first * stride;
        for (int64_t i = 0; i < count; ++i) block[i] = R(samples[i * stride]);
      });
      if (mask) {
        const uint8_t* is_counted = mask + plane * images.pixels() + first;
        for (int i = 0; i < count; ++i) block[i] = is_counted[i] ? block[i] : NAN;
      }
      seen.merge(extremes_of(block, count));
      if (is_finer) continue;
      for (int i = 0; i < count; ++i) is_finer |= levels.is_between_levels(block[i]);
    }
    const SharedExtremes own = SharedExtremes::of(seen);
    const std::lock_guard lock(merging);
    SharedExtremes& all = surveys.extremes[plane];
    all = {max(all.negated_least, own.negated_least), max(all.greatest, own.greatest)};
    surveys.is_finer_than_bytes[plane] |= is_finer;
  });
}

}  // namespace

const Scale* find_scales(Context& context, const Images& images, const uint8_t* mask, const ScaleRule& rule) {
  const int64_t planes = images.planes();
  const Surveys surveys{context.scratch<SharedExtremes>(planes), context.scratch<uint64_t>(planes)};
  std::fill_n(surveys.extremes, planes, SharedExtremes{});
  std::fill_n(surveys.is_finer_than_bytes, planes, 0);
  visit_sample(images.dtype, [&]<class T>(T) { survey<T>(images, mask, rule, surveys); });
  Scale* scales = context.scratch<Scale>(planes);
  for (int64_t first = 0; first < planes; first += images.channels)
    rule.decide(surveys, first, images.channels, scales);
  return scales;
}

bool narrow_to_bytes(const Images& images, const Scale* scales, uint8_t* levels) {
  if (!std::all_of(scales, scales + images.planes(), [](const Scale& scale) { return scale.byte_step > 0; }))
    return false;
  std::atomic<bool> has_nan = false;
  visit_sample(images.dtype, [&]<class T>(T) {
    parallel_ranges(images.samples(), 1, [&](int64_t begin, int64_t end) {
      const ByteLevels<T> byte_levels(scales->byte_step, scales->is_whole);
      const T* samples = images.as<T>();
      uint8_t* __restrict bytes = levels;
      int nans = 0;
      for (int64_t i = begin; i < end; ++i) {
        const Real<T> sample = samples[i];
        bytes[i] = byte_levels.nearest(sample);
        nans |= sample != sample;
      }
      if (nans) has_nan = true;
    });
  });
  return !has_nan;
}

void widen_bytes(Context& context, const Images& levels, const Scale& scale, DType dtype, void* samples) {
  visit_sample(dtype, [&]<class T>(T) {
    fill_rows(context, static_cast<T*>(samples), 1, levels.samples(), [&](int64_t) {
      return [byte_levels = ByteLevels<T>(scale.byte_step, scale.is_whole),
              bytes = levels.as<uint8_t>()](int64_t i) { return T(byte_levels.sample(bytes[i])); };
    });
  });
}

}  // namespace gpuops::image
