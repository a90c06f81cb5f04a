// Gaussian blur on the CPU.
#include <algorithm>
#include <utility>
#include <vector>

#include "image/fill.h"
#include "image/gaussian_blur/blur.h"
#include "image/lanes.h"

namespace gpuops::image {
namespace {

// Blurs a raster in strips that are narrow enough for the first-level cache. It keeps the rows under the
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
        held_(slots_) {}

  // Rows [top, bottom) of a raster.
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

  // In pixels. The strips of a row are about equal, and much wider than their halo.
  int strip_width_for(int radius) const {
    constexpr int kRingBytes = 24 * 1024;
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
    const auto converted = [&](int position) {
      const int y = blur_.border(position, images_.height);
      R* __restrict slot = ring_.data() + y % slots_ * pitch_;
      if (std::exchange(held_[y % slots_], y) != y) {
        const T* __restrict samples = raster + int64_t(y) * length + first * channels_;
        convert(samples, read, slot);
      }
      return slot;
    };
    for (int i = 1; i <= 2 * down; ++i) sources_[i] = converted(top - down + i - 1);

    R* inside = bordered_.data() + round_up(across * channels_, kLine);
    const auto pixel = [&](int x) { return inside + (x - first) * channels_; };
    const auto extend = [&](int x) {
      std::copy_n(pixel(blur_.border(x, images_.width)), channels_, pixel(x));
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
    for (int i = 0; i < count; ++i) values[i] = samples[i];
  }

  template <class T>
  static void round(const R* __restrict values, int count, T* __restrict samples) {
    for (int i = 0; i < count; ++i) samples[i] = to_sample_clamped<T>(values[i]);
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
      for (int v = 0; v < kVectors; ++v) store(output + first + v * kLanes, sums[v]);
    }
  }

  // What `filter` makes of ones.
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
  AlignedArray<R> ring_, bordered_, result_;
  std::vector<int> held_;  // The row in each slot of the ring.
  std::vector<const R*> sources_;
  std::vector<R> taps_[2];
  int64_t taps_of_ = -1;  // An image.
};

}  // namespace

void gaussian_blur(Context&, const Images& images, const Blur& blur, void* blurred) {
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

}  // namespace gpuops::image
