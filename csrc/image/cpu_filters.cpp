// Gaussian blur and template matching on the CPU.
#include <algorithm>
#include <vector>

#include "image/correlation.h"
#include "image/fill.h"
#include "image/gaussian.h"

// Vectors are passed only to functions that are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace gpuops::image {
namespace {

// One register with AVX2, and two without.
template <class R>
struct VectorOf {
  typedef R Type __attribute__((vector_size(32)));
};

using Floats = VectorOf<float>::Type;

template <class R>
GPUOPS_HD auto load(const R* values) {
  typename VectorOf<R>::Type vector;
  __builtin_memcpy(&vector, values, sizeof(vector));
  return vector;
}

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

template <int kStack>
void match_in_stacks(Context& context, const Images& images, const Window& window, const double* patterns,
                     float* matches) {
  constexpr int kRun = sizeof(Floats) / sizeof(float);
  const Correlation<kStack> plan(images, window, kRun);
  auto* weights = context.scratch<Vec<float, kStack>>(int64_t(images.channels) * plan.weights_per_channel());
  for (int64_t channel = 0; channel < images.channels; ++channel) {
    const double* pattern = patterns + channel * window.area();
    const auto value = [&](int i) { return finite_or_zero(pattern[i]) - finite_or_zero(pattern[0]); };
    double sum = 0, squares = 0;
    for (int i = 0; i < window.area(); ++i) sum += value(i);
    const double mean = sum / window.area();
    for (int i = 0; i < window.area(); ++i) squares += (value(i) - mean) * (value(i) - mean);
    const double scale = finite_or_zero(1 / std::sqrt(squares));
    for (int i = 0; i < plan.weights_per_channel(); ++i) {
      weights[channel * plan.weights_per_channel() + i] =
          plan.weights_at(i, [&](int own) { return (value(own) - mean) * scale; });
    }
  }

  const int64_t rows = images.planes() * plan.padded_height;
  float* padded = context.scratch<float>(rows * plan.padded_width);
  visit_sample(images.dtype, [&]<class T>(T) {
    fill_rows(context, padded, rows, plan.padded_width, PadPlanes<T>{images, window, plan.padded_height});
  });

  parallel_each(images.planes() * plan.stacks, int64_t(plan.runs) * window.area(), [&](int64_t stack) {
    const int64_t plane = stack / plan.stacks, top = stack % plan.stacks * kStack;
    for (int left = 0; left < images.width; left += kRun) {
      plan.run(
          padded + (plane * plan.padded_height + top) * plan.padded_width + left,
          weights + plane % images.channels * plan.weights_per_channel(),
          [](const float* samples) { return load(samples); },
          [&](int k, const Floats& covariance, const Floats& variance) {
            if (top + k >= images.height) return;
            float run[kRun];
            for (int i = 0; i < kRun; ++i) run[i] = match_of(covariance[i], variance[i]);
            float* row = matches + images.plane_start(plane) + (top + k) * images.row_length();
            for (int i = 0; i < min(images.width - left, kRun); ++i)
              row[(left + i) * images.pixel_stride()] = run[i];
          });
    }
  });
}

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

void match_template(Context& context, const Images& images, const Window& window, const double* pattern,
                    float* matches) {
  if (window.height >= 8) return match_in_stacks<8>(context, images, window, pattern, matches);
  match_in_stacks<1>(context, images, window, pattern, matches);
}

}  // namespace gpuops::image
