// Tone mapping reads the image three times: for the range of its brightness, for the histogram over that
// range, and to map it. Working the brightness out each time is cheaper than storing it.
#include "device/block/cumulative.cuh"
#include "device/block/lane_counters.cuh"
#include "device/grid/extremes.cuh"
#include "image/cuda/methods.cuh"
#include "image/cuda/vectors.cuh"
#include "image/tone_map.h"

namespace gpuops::image {
namespace {

constexpr int kThreads = 256, kCurveThreads = 1024;
constexpr int kGroup = 4;  // A thread takes this many pixels at once.

// A block takes this many pixels. One that counts takes more, because it must clear and flush a table.
constexpr int kTonePixels = 8192;
constexpr int kToneCountPixels = 16384;

// A thread reads 12 bytes for each atomic, so few copies of a counter suffice. One copy may take more.
constexpr int kToneCounterBytes = 16 * 1024;

struct Pixels {
  float radiance[3][kGroup], luminance[kGroup];
};

template <class T>
__device__ __forceinline__ Pixels load_pixels(const Images& images, int64_t offset, int count) {
  const T* samples = images.as<T>() + offset;
  Pixels pixels;
  if (images.is_interleaved) {
    // The vectors are loaded apart, since three of narrow floats together would have no natural alignment.
    WordsOf<T, kGroup> parts[3];
#pragma unroll
    for (int part = 0; part < 3; ++part)
      parts[part] = load_words<kGroup>(samples + part * kGroup, 3 * count - part * kGroup);
#pragma unroll
    for (int i = 0; i < 3 * kGroup; ++i)
      pixels.radiance[i % 3][i / 3] = radiance_of(sample_of<T>(parts[i / kGroup], i % kGroup));
  } else {
    WordsOf<T, kGroup> planes[3];
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
      planes[channel] =
          load_words<kGroup>(samples + (images.channels == 3 ? channel * images.pixels() : 0), count);
    }
#pragma unroll
    for (int i = 0; i < 3 * kGroup; ++i)
      pixels.radiance[i % 3][i / 3] = radiance_of(sample_of<T>(planes[i % 3], i / 3));
  }
#pragma unroll
  for (int i = 0; i < kGroup; ++i) {
    const float mixed = luminance_of(pixels.radiance[0][i], pixels.radiance[1][i], pixels.radiance[2][i]);
    pixels.luminance[i] = images.channels == 3 ? mixed : pixels.radiance[0][i];
  }
  return pixels;
}

// Each block takes `pixels_per_block` of one image.
struct Split {
  int pixels_per_block;
  uint32_t blocks_per_image;

  Split(const Images& images, int pixels)
      : pixels_per_block(pixels), blocks_per_image(ceil_div(images.pixels(), pixels)) {}

  LaunchShape shape(const Images& images, int shared_bytes = 0) const {
    return {images.count * blocks_per_image, kThreads, shared_bytes};
  }

  __device__ int64_t image() const { return blockIdx.x / blocks_per_image; }

  // Calls `visit(offset, pixels, count)` for this thread's groups, of which `count` pixels exist.
  template <class T, class Visit>
  __device__ __forceinline__ void for_each_group(const Images& images, Visit visit) const {
    const int64_t first = int64_t(blockIdx.x % blocks_per_image) * pixels_per_block;
    const int64_t start = images.image_start(image()) + first * images.pixel_stride();
    const int end = min(images.pixels() - first, pixels_per_block);
    for (int pixel = threadIdx.x * kGroup; pixel < end; pixel += kThreads * kGroup) {
      const int64_t offset = start + pixel * images.pixel_stride();
      visit(offset, load_pixels<T>(images, offset, end - pixel), end - pixel);
    }
  }
};

template <class T>
struct BrightnessReader {
  using Float = float;
  static constexpr int kThreads = image::kThreads;

  Images images;
  Split split;

  template <class Scan>
  __device__ __forceinline__ void read(Scan scan) const {
    scan(split.image(), [&](auto add) {
      split.for_each_group<T>(images, [&](int64_t, const Pixels& pixels, int count) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i)
          add(brightness_of(i < count ? pixels.luminance[i] : pixels.luminance[0]));
      });
    });
  }
};

template <class T, class Visit>
__device__ __forceinline__ void for_each_bin(const Images& images, const Split& split,
                                             const SharedExtremes* extremes, int bins, Visit visit) {
  const EvenBins<float> bin_of = brightness_bins(extremes[split.image()], bins);
  split.for_each_group<T>(images, [&](int64_t, const Pixels& pixels, int count) {
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const int bin = bin_of(brightness_of(pixels.luminance[i]));
      if (i < count && bin != kNoBin) visit(bin);
    }
  });
}

template <class T>
__global__ __launch_bounds__(kThreads) void count_kernel(Images images, Split split,
                                                         const SharedExtremes* extremes, int bins, int copies,
                                                         uint64_t* all_counts) {
  const LaneCounters<> counters(dynamic_shared<char>(), bins, copies);
  counters.clear();
  __syncthreads();
  for_each_bin<T>(images, split, extremes, bins, [&](int bin) { counters.add(bin); });
  __syncthreads();
  uint64_t* counts = all_counts + split.image() * bins;
  for (int bin = threadIdx.x; bin < bins; bin += kThreads) {
    if (const uint32_t total = counters.total(bin)) atomic_add(counts + bin, total);
  }
}

// This counts more bins than shared memory holds. A thread adds a run of equal bins at once, or all the
// pixels of a flat sky would queue for one counter.
template <class T>
__global__ __launch_bounds__(kThreads) void count_runs_kernel(Images images, Split split,
                                                              const SharedExtremes* extremes, int bins,
                                                              uint64_t* all_counts) {
  uint64_t* counts = all_counts + split.image() * bins;
  int last = 0, run = 0;
  for_each_bin<T>(images, split, extremes, bins, [&](int bin) {
    if (bin != last && run > 0) atomic_add(counts + last, run);
    run = bin == last ? run + 1 : 1;
    last = bin;
  });
  if (run > 0) atomic_add(counts + last, run);
}

__global__ __launch_bounds__(kCurveThreads) void curve_kernel(const SharedExtremes* extremes,
                                                              const uint64_t* counts, int bins,
                                                              float* curves) {
  const int64_t start = int64_t(blockIdx.x) * bins;
  const auto cumulative =
      cumulative_counts<kCurveThreads>(bins, [&](int bin) { return counts[start + bin]; });
  const uint64_t below_last = cumulative.total() - counts[start + bins - 1];
  cumulative.for_each(
      [&](auto at) { curves[start + at.bin] = curve_entry(extremes[blockIdx.x], at.below, below_last); });
}

template <class T>
__global__ __launch_bounds__(kThreads) void map_kernel(Images images, Split split,
                                                       const SharedExtremes* extremes, int bins,
                                                       const float* __restrict__ curves,
                                                       float* __restrict__ mapped) {
  const EvenBins<float> bin_of = brightness_bins(extremes[split.image()], bins);
  const float* curve = curves + split.image() * bins;
  split.for_each_group<T>(images, [&](int64_t offset, Pixels pixels, int count) {
    float wanted[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) wanted[i] = curve[max(bin_of(brightness_of(pixels.luminance[i])), 0)];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const float gain = gain_of(pixels.luminance[i], wanted[i]);
      for (auto& channel : pixels.radiance) channel[i] = mapped_sample(channel[i], pixels.luminance[i], gain);
    }
#pragma unroll
    for (int part = 0; part < 3; ++part) {
      Vec<float, kGroup> vector;
      if (images.is_interleaved) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i)
          vector[i] = pixels.radiance[(part * kGroup + i) % 3][(part * kGroup + i) / 3];
        store_vector(mapped + offset + part * kGroup, vector, 3 * count - part * kGroup);
      } else if (part < images.channels) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i) vector[i] = pixels.radiance[part][i];
        store_vector(mapped + offset + part * images.pixels(), vector, count);
      }
    }
  });
}

template <class T>
void run_tone_map(Context& context, const Images& images, int bins, bool counts_on_chip, float* mapped) {
  constexpr int kExtremesWords = sizeof(SharedExtremes) / sizeof(uint64_t);
  uint64_t* counts = cleared_scratch<uint64_t>(context, images.count * (bins + kExtremesWords));
  auto* extremes = reinterpret_cast<SharedExtremes*>(counts + images.count * bins);
  float* curves = context.scratch<float>(images.count * bins);

  const Split split(images, kTonePixels), counting(images, kToneCountPixels);
  find_row_extremes(context, split.shape(images).blocks, BrightnessReader<T>{images, split}, extremes);
  if (counts_on_chip) {
    const int copies = max(LaneCounters<>::copies_for(bins, counting.pixels_per_block, kToneCounterBytes), 1);
    launch<count_kernel<T>>(context, counting.shape(images, LaneCounters<>::bytes_for(bins, copies)), images,
                            counting, extremes, bins, copies, counts);
  } else {
    launch<count_runs_kernel<T>>(context, counting.shape(images), images, counting, extremes, bins, counts);
  }
  launch<curve_kernel>(context, {images.count, kCurveThreads}, extremes, counts, bins, curves);
  launch<map_kernel<T>>(context, split.shape(images), images, split, extremes, bins, curves, mapped);
}

}  // namespace

void tone_map_slice(Context& context, const Images& images, int bins, bool counts_on_chip, float* mapped) {
  visit_float_dtype(images.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 4) run_tone_map<T>(context, images, bins, counts_on_chip, mapped);
  });
}

}  // namespace gpuops::image
