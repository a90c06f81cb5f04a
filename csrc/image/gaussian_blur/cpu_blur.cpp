// Gaussian blur on the CPU.
#include <algorithm>
#include <utility>
#include <vector>

#include "image/fill.h"
#include "image/gaussian_blur/blur.h"
#include "image/lanes.h"

namespace gpuops::image {
namespace {

// Blurs consecutive rows. It keeps the rows under the kernel converted, in a ring, filters them down into one
// row with a border, and filters that across.
template <class R>
class RowBlur {
 public:
  RowBlur(const Images& images, const Blur& blur)
      : images_(images),
        blur_(blur),
        down_(taps_of(blur.down)),
        across_(taps_of(blur.across)),
        pitch_(round_up(images.row_length(), kBlock)),
        slots_(min(blur.down.size(), images.height)),
        reach_(int64_t(blur.across.radius()) * images.pixel_stride()),
        ring_(slots_ * pitch_),
        held_(slots_, -1),
        bordered_(pitch_ + 2 * reach_),
        result_(pitch_),
        sources_(blur.down.size()) {}

  template <class T>
  void run(int64_t row, T* __restrict output) {
    const int y = row % images_.height, length = images_.row_length(), radius = blur_.down.radius();
    for (int offset = -radius; offset <= radius; ++offset) {
      sources_[radius + offset] = converted<T>(row - y + blur_.border(y + offset, images_.height));
    }
    R* inside = bordered_.data() + reach_;
    filter(down_, inside, [centre = sources_.data() + radius](int offset) { return centre[offset]; });

    const int64_t channels = images_.pixel_stride();
    for (int offset = 1; offset <= blur_.across.radius(); ++offset) {
      for (const int x : {-offset, images_.width - 1 + offset}) {
        std::copy_n(inside + blur_.border(x, images_.width) * channels, channels, inside + x * channels);
      }
    }
    filter(across_, result_.data(), [=](int offset) { return inside + offset * channels; });
    const R* __restrict result = result_.data();
    for (int i = 0; i < length; ++i)
      output[i] = to_sample<T>(std::is_integral_v<T> ? min(result[i], kLevels<uint16_t> - 1) : result[i]);
  }

 private:
  using Lanes = typename VectorOf<R>::Type;
  static constexpr int kLanes = sizeof(Lanes) / sizeof(R), kVectors = 8, kBlock = kVectors * kLanes;

  // From the centre outwards.
  static std::vector<R> taps_of(const Gaussian& gaussian) {
    std::vector<R> taps(gaussian.radius() + 1);
    for (int offset = 0; offset <= gaussian.radius(); ++offset) taps[offset] = gaussian.tap(offset);
    return taps;
  }

  template <class T>
  const R* converted(int64_t row) {
    R* __restrict slot = ring_.data() + row % slots_ * pitch_;
    if (std::exchange(held_[row % slots_], row) != row) {
      const int length = images_.row_length();
      const T* __restrict samples = images_.as<T>() + row * length;
      for (int i = 0; i < length; ++i) slot[i] = samples[i];
    }
    return slot;
  }

  // `source(offset)` is the row that lies under a tap. Opposite taps are equal, and share a multiplication.
  template <class Source>
  void filter(const std::vector<R>& taps, R* output, Source source) const {
    const int count = taps.size();
    for (int64_t first = 0, end = pitch_; first < end; first += kBlock) {
      const auto at = [&](int offset, int v) { return load(source(offset) + first + v * kLanes); };
      Lanes sums[kVectors];
      for (int v = 0; v < kVectors; ++v) sums[v] = at(0, v) * taps[0];
      for (int offset = 1; offset < count; ++offset) {
        for (int v = 0; v < kVectors; ++v) sums[v] += (at(-offset, v) + at(offset, v)) * taps[offset];
      }
      for (int v = 0; v < kVectors; ++v)
        __builtin_memcpy(output + first + v * kLanes, &sums[v], sizeof(Lanes));
    }
  }

  const Images& images_;
  const Blur& blur_;
  const std::vector<R> down_, across_;
  const int64_t pitch_, slots_, reach_;
  std::vector<R> ring_;
  std::vector<int64_t> held_;  // The row in each slot of the ring.
  std::vector<R> bordered_, result_;
  std::vector<const R*> sources_;
};

}  // namespace

void gaussian_blur(Context&, const Images& images, const Blur& blur, void* blurred) {
  visit_sample(images.dtype, [&]<class T>(T) {
    const int64_t length = images.row_length();
    parallel_ranges(images.rasters() * images.height, length, [&](int64_t begin, int64_t end) {
      RowBlur<Real<T>> rows(images, blur);
      for (int64_t row = begin; row < end; ++row) rows.run(row, static_cast<T*>(blurred) + row * length);
    });
  });
}

}  // namespace gpuops::image
