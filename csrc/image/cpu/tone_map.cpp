// Tone mapping on the CPU.
#include <algorithm>
#include <mutex>
#include <numeric>
#include <vector>

#include "host/extremes.h"
#include "host/threads.h"
#include "image/tone_map.h"

namespace gpuops::image {
namespace {

// Pixels go through each step in blocks that stay in the first-level cache.
constexpr int kBlock = 512;

struct ToneBlock {
  float radiance[3][kBlock], luminance[kBlock];

  void load(const Images& images, int64_t offset, int count) {
    visit_float_dtype(images.dtype, [&]<class T>(T) {
      if constexpr (sizeof(T) <= sizeof(float)) load(images, images.as<T>() + offset, count);
    });
    if (images.channels == 1) return void(std::copy_n(radiance[0], count, luminance));
    for (int i = 0; i < count; ++i)
      luminance[i] = luminance_of(radiance[0][i], radiance[1][i], radiance[2][i]);
  }

  template <class T>
  void load(const Images& images, const T* __restrict samples, int count) {
    if (images.is_interleaved) {
      for (int i = 0; i < count; ++i) {
        for (int channel = 0; channel < 3; ++channel)
          radiance[channel][i] = radiance_of(samples[3 * i + channel]);
      }
      return;
    }
    for (int channel = 0; channel < images.channels; ++channel, samples += images.pixels()) {
      for (int i = 0; i < count; ++i) radiance[channel][i] = radiance_of(samples[i]);
    }
  }

  void store(const Images& images, const float* wanted, int count, float* __restrict mapped) const {
    float gain[kBlock];
    for (int i = 0; i < count; ++i) gain[i] = gain_of(luminance[i], wanted[i]);
    const auto sample = [&](int channel, int i) {
      return mapped_sample(radiance[channel][i], luminance[i], gain[i]);
    };
    if (images.is_interleaved) {
      for (int i = 0; i < count; ++i) {
        for (int channel = 0; channel < 3; ++channel) mapped[3 * i + channel] = sample(channel, i);
      }
      return;
    }
    for (int channel = 0; channel < images.channels; ++channel, mapped += images.pixels()) {
      for (int i = 0; i < count; ++i) mapped[i] = sample(channel, i);
    }
  }
};

// Each pixel's brightness is kept in `kept`, and then replaced by its bin.
void tone_map_image(const Images& images, int64_t start, int bins, float* kept, float* mapped) {
  constexpr int kWork = 8;
  std::mutex merging;
  Extremes<float> seen;
  parallel_ranges(images.pixels(), kWork, [&](int64_t begin, int64_t end) {
    ToneBlock block;
    Extremes<float> own;
    for (int64_t first = begin; first < end; first += kBlock) {
      const int count = min(end - first, kBlock);
      block.load(images, start + first * images.pixel_stride(), count);
      for (int i = 0; i < count; ++i) kept[first + i] = brightness_of(block.luminance[i]);
      own.merge(extremes_of(kept + first, count));
    }
    const std::lock_guard lock(merging);
    seen.merge(own);
  });

  const SharedExtremes extremes = SharedExtremes::of(seen);
  std::vector<uint64_t> counts(bins);
  parallel_ranges(images.pixels(), kWork, [&](int64_t begin, int64_t end) {
    const EvenBins<float> bin_of = brightness_bins(extremes, bins);
    std::vector<uint64_t> own(bins);
    for (int64_t first = begin; first < end; first += kBlock) {
      const int count = min(end - first, kBlock);
      int guesses[kBlock];
      for (int i = 0; i < count; ++i) guesses[i] = bin_of.guess(kept[first + i]);
      for (int i = 0; i < count; ++i) {
        const int bin = guesses[i] == bin_of.kNearEdge ? bin_of(kept[first + i]) : guesses[i];
        if (bin != kNoBin) ++own[bin];
        kept[first + i] = max(bin, 0);
      }
    }
    const std::lock_guard lock(merging);
    for (int bin = 0; bin < bins; ++bin) counts[bin] += own[bin];
  });

  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), uint64_t(0));
  std::vector<float> curve(bins);
  for (int bin = 0; bin < bins; ++bin) curve[bin] = curve_entry(extremes, counts[bin], counts.back());

  parallel_ranges(images.pixels(), kWork, [&](int64_t begin, int64_t end) {
    ToneBlock block;
    for (int64_t first = begin; first < end; first += kBlock) {
      const int count = min(end - first, kBlock);
      const int64_t offset = start + first * images.pixel_stride();
      float wanted[kBlock];
      for (int i = 0; i < count; ++i) wanted[i] = curve[int(kept[first + i])];
      block.load(images, offset, count);
      block.store(images, wanted, count, mapped + offset);
    }
  });
}

void tone_map_each(Context& context, const Images& images, int bins, float* mapped) {
  float* kept = context.scratch<float>(images.pixels());
  for (int64_t image = 0; image < images.count; ++image)
    tone_map_image(images, images.image_start(image), bins, kept, mapped);
}

}  // namespace

GPUOPS_EXPORT(tone_map, tone_map_each);

}  // namespace gpuops::image
