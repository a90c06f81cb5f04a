// Normalised cross-correlation, on a padded float copy of each plane. Here are the direct sums, for small
// templates. Large ones go to fourier.h.
//
// Sums of raw samples would cancel, and in float32 leave only noise wherever the image is nearly flat. So a
// sample from inside the window is subtracted first, which also makes a flat window's variance exactly 0.
// Several windows, one below the other, share that sample, and with it every load and every row's sums.
#pragma once

#include <cmath>

#include "core/range.h"
#include "image/sample.h"

namespace gpuops::image {

constexpr int kMaxTemplateSide = 1024;

// Where the sample that is subtracted is an outlier, direct sums lose as many digits as the area has.
constexpr int kMaxDirectArea = 512;

struct TemplateShape {
  int height, width;

  GPUOPS_HD int area() const { return height * width; }
};

// Where the padded planes and the weights lie, for `kStack` windows at once, in runs of `run` columns.
template <int kStack>
struct Correlation {
  using Weights = Vec<float, kStack>;  // What each window of a stack multiplies one sample by.

  TemplateShape window;
  int stacks, runs, padded_height, padded_width;

  Correlation(const Images& images, const TemplateShape& window, int run)
      : window(window),
        stacks(ceil_div(images.height, kStack)),
        runs(ceil_div(images.width, run)),
        padded_height(stacks * kStack + window.height - 1),
        padded_width(runs * run + window.width - 1) {}

  GPUOPS_HD int stack_height() const { return window.height + kStack - 1; }
  GPUOPS_HD int weights_per_channel() const { return stack_height() * window.width; }

  // Calls `emit(k, covariance, variance)` for each window of the stack whose corner is `corner`. `load` reads
  // a vector of columns.
  template <class Load, class Emit>
  GPUOPS_HD void run(const float* corner, const Weights* weights, Load load, Emit emit) const {
    using Lanes = decltype(load(corner));
    const Lanes reference = load(corner + int64_t(stack_height() / 2) * padded_width + window.width / 2);
    Lanes products[kStack]{}, sums[kStack]{}, squares[kStack]{};
    for (int y = 0; y < stack_height(); ++y, corner += padded_width, weights += window.width) {
      Lanes sum{}, square{};
      for (int x = 0; x < window.width; ++x) {
        const Lanes sample = load(corner + x) - reference;
        const Weights& weight = weights[x];
        sum += sample;
        square += sample * sample;
        for (int k = 0; k < kStack; ++k) products[k] += sample * weight[k];
      }
      for (int k = 0; k < kStack; ++k) {
        if (y >= k && y < k + window.height) sums[k] += sum, squares[k] += square;
      }
    }
    const float inverse_area = 1.f / window.area();
    for (int k = 0; k < kStack; ++k) emit(k, products[k], squares[k] - sums[k] * (sums[k] * inverse_area));
  }
};

template <class R>
GPUOPS_HD float match_of(R covariance, R variance) {
  const R match = covariance / std::sqrt(variance);
  return !is_finite(covariance + variance) ? NAN : variance > 0 ? clamp(match, -1, 1) : 0;
}

// Squares this small have lost digits to underflow. Their window is marked with NaN, for SettleMatches.
GPUOPS_HD float direct_match_of(float covariance, float variance) {
  return variance < 0x1p-100f && covariance != 0 ? NAN : match_of(covariance, variance);
}

template <class R>
GPUOPS_HD R finite_or_zero(R value) {
  return is_finite(value) ? value : 0;
}

// Replicates the borders. Infinities become NaN: a window that holds either has no correlation.
template <class T>
struct PadPlanes {
  Images images;
  TemplateShape window;
  int padded_height;

  GPUOPS_HD auto operator()(int64_t row) const {
    const int y = clamp(int(row % padded_height) - window.height / 2, 0, images.height - 1);
    const T* samples =
        images.as<T>() + images.plane_start(row / padded_height) + int64_t(y) * images.row_length();
    return
        [samples, left = window.width / 2, last = images.width - 1, stride = images.pixel_stride()](int x) {
          const Real<T> sample = samples[clamp(x - left, 0, last) * stride];
          return is_finite(sample) ? sample : NAN;
        };
  }
};

// The rule for `map_samples` that goes over the direct sums' results for floats. A NaN among them may have
// spread from a neighbour in its stack, or come from squares that left float32's range. Its window is summed
// again, alone and in float64, so that NaN remains only where the window or the template holds one.
template <int kStack>
struct SettleMatches {
  Images images;
  Correlation<kStack> plan;
  const float* padded;
  const double* normalized;

  template <class Apply>
  GPUOPS_HD void operator()(int64_t plane, Apply apply) const {
    const float* samples = padded + plane * plan.padded_height * plan.padded_width;
    const double* pattern = normalized + plane % images.channels * plan.window.area();
    apply([=, window = plan.window, pitch = plan.padded_width, width = images.width](float match,
                                                                                     int64_t pixel) {
      if (match == match) return match;
      return exact_match(samples + pixel / width * pitch + pixel % width, pitch, window, pattern);
    });
  }

  GPUOPS_COLD static float exact_match(const float* row, int pitch, TemplateShape window,
                                       const double* pattern) {
    const double reference = *row;
    double covariance = 0, sum = 0, squares = 0;
    for (int y = 0; y < window.height && covariance == covariance;
         ++y, row += pitch, pattern += window.width) {
      for (int x = 0; x < window.width; ++x) {
        const double sample = row[x] - reference;
        covariance += sample * pattern[x], sum += sample, squares += sample * sample;
      }
    }
    return match_of(covariance, squares - sum * sum / window.area());
  }
};

// A rule for `fill_rows`, with a row for each channel.
template <int kStack>
struct StackWeights {
  Correlation<kStack> plan;
  const double* normalized;

  GPUOPS_HD auto operator()(int64_t channel) const {
    return [window = plan.window, pattern = normalized + channel * plan.window.area()](int index) {
      Vec<float, kStack> weights;
      for (int k = 0; k < kStack; ++k) {
        const int own = index - k * window.width;
        weights[k] = own >= 0 && own < window.area() ? float(pattern[own]) : 0;
      }
      return weights;
    };
  }
};

// Returns a planar copy of this size. It is float64 if the images are, and otherwise float32.
const void* pad_planes(Context&, const Images&, const TemplateShape&, int height, int width);

// The direct sums are in float32, which would lose what float64 images hold.
inline bool can_sum_directly(const Images& images, const TemplateShape& window) {
  return images.dtype != DType::kFloat64 && window.area() <= kMaxDirectArea;
}

// The windows of a stack share a sample that all of them cover, so a stack is no taller than the template.
template <class F>
void visit_stack_height(const TemplateShape& window, F&& f) {
  constexpr int kTall = 8;
  if (window.height >= kTall && prefers("match_template.stacked", true))
    return f(std::integral_constant<int, kTall>{});
  settle_for("match_template.single");
  f(std::integral_constant<int, 1>{});
}

// `pattern` is planar, with the images' channels.
void match_template(Context&, const Images&, const TemplateShape&, const double* pattern, float* matches);

}  // namespace gpuops::image
