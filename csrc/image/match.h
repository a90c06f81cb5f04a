// Normalised cross-correlation, on a padded float copy of each plane. Here are the direct sums, for small
// templates. Large ones go to match_fourier.h.
//
// Sums of raw samples would cancel, and in float32 leave only noise wherever the image is nearly flat. So a
// sample from inside the window is subtracted first, which also makes a flat window's variance exactly 0.
// Several windows, one below the other, share that sample, and with it every load and every row's sums.
#pragma once

#include <cmath>

#include "image/slices.h"

namespace gpuops::image {

// Where the sample that is subtracted is an outlier, direct sums lose as many digits as the area has.
constexpr int kMaxDirectArea = 512;

// The windows of a stack share a sample that all of them cover, so a stack needs a template of this height.
constexpr int kTallStack = 8;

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

// The rule for `fill_rows` that pads planes by replicating their borders. Infinities become NaN: a window
// that holds either has no correlation.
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

// The rule for `fill_rows` that lays the template out for stacks, with a row for each channel.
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

// Returns a planar copy of this size. Sample is double if the images are, and otherwise float.
template <class Sample>
const Sample* pad_planes(Context& context, const Images& images, const TemplateShape& window, int height,
                         int width) {
  Sample* padded = context.scratch<Sample>(images.planes() * height * width);
  visit_sample(images.dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<Real<T>, Sample>)
      fill_rows(context, padded, images.planes() * height, width, PadPlanes<T>{images, window, height});
  });
  return padded;
}

// Each channel of the `normalized` template has mean 0 and norm 1.
struct MatchJob {
  Images images;
  TemplateShape window;
  const double* normalized;
  float* matches;
};

// `sum(plan, padded, weights)` makes the direct sums and writes the matches, `run` columns at a time.
template <int kStack, class Sum>
void match_in_stacks(Context& context, const MatchJob& job, int run, Sum sum) {
  const Images& images = job.images;
  const Correlation<kStack> plan(images, job.window, run);
  auto* weights = context.scratch<Vec<float, kStack>>(int64_t(images.channels) * plan.weights_per_channel());
  fill_rows(context, weights, images.channels, plan.weights_per_channel(),
            StackWeights<kStack>{plan, job.normalized});
  const float* padded = pad_planes<float>(context, images, job.window, plan.padded_height, plan.padded_width);
  sum(plan, padded, weights);
  if (is_float(images.dtype)) {
    map_samples<float>(context, images.holding(job.matches, DType::kFloat32), job.matches,
                       SettleMatches<kStack>{images, plan, padded, job.normalized});
  }
}

// The direct sums are in float32, which would lose what float64 images hold.
inline bool can_sum_directly(const Images& images, const TemplateShape& window) {
  return images.dtype != DType::kFloat64 && window.area() <= kMaxDirectArea;
}

// Bounds the bytes of one padded image. Methods round planes up to whole runs and stacks, or tiles.
inline int64_t match_scratch_per_image(const Images& images, const TemplateShape& window) {
  return int64_t(images.height + 2 * window.height + 8) * (images.width + 2 * window.width + 64) *
         images.channels * max(width_of(images.dtype), sizeof(float));
}

// Each backend defines these. A channel that holds NaN or an infinity is normalised to all NaN.
const double* normalize_template(Context&, int channels, const Pattern&);
void match_directly(Context&, const MatchJob&, bool in_tall_stacks);
void match_by_fourier(Context&, const MatchJob&);
void match_by_best_method(Context&, const MatchJob&);

inline void match_in_slices(Context& context, const Images& images, const Pattern& pattern, float* matches) {
  const double* normalized = normalize_template(context, images.channels, pattern);
  for_each_slice(context, images, match_scratch_per_image(images, pattern.shape), matches, sizeof(float),
                 [&](const Images& slice, int64_t, void* output) {
                   match_by_best_method(context,
                                        {slice, pattern.shape, normalized, static_cast<float*>(output)});
                 });
}

}  // namespace gpuops::image
