// Gaussian blur on the CPU.
#include <algorithm>
#include <utility>
#include <vector>

#include "image/blur.h"
#include "image/cpu/fill.h"
#include "image/cpu/lanes.h"

#ifdef GPUOPS_AVX2
#include <immintrin.h>
#endif

namespace gpuops::image {
namespace {

#ifdef GPUOPS_AVX2
// A compiler takes three times as many instructions to convert bytes. Both return how many they have done.
GPUOPS_AVX2 inline int widen_bytes(const uint8_t* bytes, int count, float* values) {
#pragma GCC unroll 4
  for (int i = 0; i + 8 <= count; i += 8)
    _mm256_store_ps(values + i, _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes + i))));
  return count / 8 * 8;
}

GPUOPS_AVX2 inline int round_to_bytes(const float* values, int count, uint8_t* bytes) {
  for (int i = 0; i + 32 <= count; i += 32) {
    __m256i whole[4];
    for (int v = 0; v < 4; ++v) whole[v] = _mm256_cvtps_epi32(_mm256_load_ps(values + i + 8 * v));
    const __m256i shuffled =
        _mm256_packus_epi16(_mm256_packs_epi32(whole[0], whole[1]), _mm256_packs_epi32(whole[2], whole[3]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(bytes + i),
                        _mm256_permutevar8x32_epi32(shuffled, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  return count / 32 * 32;
}
#endif

// Blurs a raster in strips that are narrow enough for the cache. It keeps the rows under the
// kernel converted, in a ring, filters them down into one row with a border, and filters that across.
template <class R>
class StripBlur {
 public:
  StripBlur(const Images& images, const Blur& blur)
      : images_(images),
        blur_(blur),
        channels_(images.pixel_stride()),
        slots_(min(2 * blur.max_radius(kDown) + 1, images.height)),
        strip_width_(strip_width_for(blur.max_radius(kAcross))),
        pitch_(round_up(min(strip_width_ + 2 * blur.max_radius(kAcross), images.width) * channels_, kBlock) +
               kLine),
        ring_(slots_ * pitch_),
        bordered_(pitch_ + 2 * round_up(blur.max_radius(kAcross) * channels_, kLine) + kBlock),
        result_(pitch_),
        zeros_(blur.border.is_constant() ? pitch_ : 0),
        held_(slots_) {}

  // Blurs the rows [top, bottom) of a raster.
  template <class T>
  void run(int64_t raster, int top, int bottom, T* blurred) {
    const int64_t image = !blur_.own_sigmas ? 0 : images_.is_interleaved ? raster : raster / images_.channels;
    if (std::exchange(taps_of_, image) != image) {
      for (const Axis axis : {kAcross, kDown}) {
        taps_[axis].resize(blur_.along(axis, image).size());
        blur_.along(axis, image).write_taps(taps_[axis].data(), blur_one);
      }
      sources_.resize(taps_[kDown].size());
    }
    const int64_t start = raster * images_.raster_length();
    for (int left = 0; left < images_.width; left += strip_width_)
      run_strip(images_.as<T>() + start, top, bottom, left, min(left + strip_width_, images_.width),
                blurred + start);
  }

 private:
  using Lanes = typename VectorOf<R>::Type;
  static constexpr int kLanes = sizeof(Lanes) / sizeof(R), kVectors = 8, kBlock = kVectors * kLanes;
  static constexpr int kLine = kCacheLineBytes / sizeof(R);

  // Returns a width in pixels. The strips of a row are about equal, and much wider than their halo.
  int strip_width_for(int radius) const {
    constexpr int kRingBytes = 96 * 1024;  // Strips that fit L1 would lose at their ends what they gained.
    const int widest =
        max(max<int>(kRingBytes / sizeof(R) / slots_, 8 * kBlock) / channels_, 16 * radius + 1);
    return ceil_div(images_.width, ceil_div(images_.width, widest));
  }

  template <class T>
  void run_strip(const T* raster, int top, int bottom, int left, int right, T* blurred) {
    const int across = taps_[kAcross].size() / 2, down = taps_[kDown].size() / 2,
              length = images_.row_length();
    const int first = max(left - across, 0), last = min(right + across, images_.width) - 1;
    const int read = (last - first + 1) * channels_, written = (right - left) * channels_;
    std::ranges::fill(held_, -1);
    const auto converted = [&](int position) -> const R* {
      if (blur_.border.is_constant_at(position, images_.height)) return zeros_.data();
      const int y = blur_.border(position, images_.height);
      R* __restrict slot = ring_.data() + y % slots_ * pitch_;
      if (std::exchange(held_[y % slots_], y) != y) {
        const T* __restrict samples = raster + int64_t(y) * length + first * channels_;
        convert(samples, read, slot);
        // The hardware does not foresee the jump to a strip's next row.
        for (int i = 0; y + 1 < images_.height && i < read; i += kCacheLineBytes / sizeof(T))
          __builtin_prefetch(samples + length + i);
      }
      return slot;
    };
    for (int i = 1; i <= 2 * down; ++i) sources_[i] = converted(top - down + i - 1);

    R* inside = bordered_.data() + round_up(across * channels_, kLine);
    const auto pixel = [&](int x) { return inside + (x - first) * channels_; };
    const auto extend = [&](int x) {
      std::copy_n(blur_.border.is_constant() ? zeros_.data() : pixel(blur_.border(x, images_.width)),
                  channels_, pixel(x));
    };
    for (int y = top; y < bottom; ++y) {
      std::shift_left(sources_.begin(), sources_.end(), 1);
      sources_.back() = converted(y + down);
      filter(taps_[kDown], read, inside,
             [centre = sources_.data() + down](int offset) { return centre[offset]; });
      for (int x = left - across; x < first; ++x) extend(x);
      for (int x = last + 1; x < right + across; ++x) extend(x);
      filter(taps_[kAcross], written, result_.data(),
             [centre = pixel(left), channels = channels_](int offset) { return centre + offset * channels; });
      round(result_.data(), written, blurred + int64_t(y) * length + left * channels_);
    }
  }

  template <class T>
  static void convert(const T* __restrict samples, int count, R* __restrict values) {
    int i = 0;
#ifdef GPUOPS_AVX2
    if constexpr (std::is_same_v<T, uint8_t>) i = has_avx2() ? widen_bytes(samples, count, values) : 0;
#endif
    for (; i < count; ++i) values[i] = samples[i];
  }

  template <class T>
  static void round(const R* __restrict values, int count, T* __restrict samples) {
    int i = 0;
#ifdef GPUOPS_AVX2
    if constexpr (std::is_same_v<T, uint8_t>) i = has_avx2() ? round_to_bytes(values, count, samples) : 0;
#endif
    for (; i < count; ++i) samples[i] = to_sample_clamped<T>(values[i]);
  }

  // `source(offset)` is the row that lies under a tap. Opposite taps are equal, and share a multiplication.
  template <class Source>
  static void filter(const std::vector<R>& all_taps, int count, R* output, Source source) {
    const int radius = all_taps.size() / 2;
    const R* taps = all_taps.data() + radius;
    for (int64_t first = 0; first < count; first += kBlock) {
      const auto at = [&](int offset, int v) { return load(source(offset) + first + v * kLanes); };
      Lanes sums[kVectors];
      for (int v = 0; v < kVectors; ++v) sums[v] = at(0, v) * taps[0];
      for (int offset = 1; offset <= radius; ++offset) {
        for (int v = 0; v < kVectors; ++v) sums[v] += (at(-offset, v) + at(offset, v)) * taps[offset];
      }
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) store(output + first + v * kLanes, sums[v]);
    }
  }

  // Returns what `filter` makes of an image of ones.
  static R blur_one(const R* taps, int size) {
    R sum = taps[size / 2];
    for (int i = size / 2 + 1; i < size; ++i) sum += 2 * taps[i];
    return sum;
  }

  const Images& images_;
  const Blur& blur_;
  const int64_t channels_;
  const int slots_, strip_width_;
  const int64_t pitch_;
  AlignedArray<R> ring_, bordered_, result_, zeros_;
  std::vector<int> held_;  // The row in each slot of the ring.
  std::vector<const R*> sources_;
  std::vector<R> taps_[2];
  int64_t taps_of_ = -1;  // The image whose taps those are.
};

void blur_in_strips(Context&, const Images& images, const BlurOptions& options, void* blurred) {
  const Blur blur{options, images.dtype};
  visit_sample(images.dtype, [&]<class T>(T) {
    const int64_t height = images.height;
    parallel_ranges(images.rasters() * height, images.row_length(), [&](int64_t begin, int64_t end) {
      StripBlur<Real<T>> strips(images, blur);
      for (int64_t raster = begin / height; raster * height < end; ++raster)
        strips.run(raster, max(begin - raster * height, 0), min(end - raster * height, height),
                   static_cast<T*>(blurred));
    });
  });
}

}  // namespace

GPUOPS_EXPORT(gaussian_blur, blur_in_strips);

}  // namespace gpuops::image
