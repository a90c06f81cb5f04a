// Template matching on the CPU.
#include "image/fill.h"
#include "image/lanes.h"
#include "image/match_template/fourier.h"

namespace gpuops::image {
namespace {

using Floats = VectorOf<float>::Type;

// From here on, the Fourier transforms take less time.
constexpr int kFourierArea = 200;

// Gives a channel of the template mean 0 and norm 1. One that holds NaN or an infinity becomes all NaN.
void normalize(const double* pattern, int area, double* normalized) {
  const auto value = [&](int i) { return pattern[i] - pattern[0]; };
  double sum = 0, squares = 0;
  for (int i = 0; i < area; ++i) sum += value(i);
  const double mean = sum / area;
  for (int i = 0; i < area; ++i) squares += (value(i) - mean) * (value(i) - mean);
  const double scale = finite_or_zero(1 / std::sqrt(squares));
  for (int i = 0; i < area; ++i) normalized[i] = (value(i) - mean) * scale;
}

template <int kStack>
void match_in_stacks(Context& context, const Images& images, const TemplateShape& window,
                     const double* normalized, float* matches) {
  constexpr int kRun = sizeof(Floats) / sizeof(float);
  const Correlation<kStack> plan(images, window, kRun);
  auto* weights = context.scratch<Vec<float, kStack>>(int64_t(images.channels) * plan.weights_per_channel());
  fill_rows(context, weights, images.channels, plan.weights_per_channel(),
            StackWeights<kStack>{plan, normalized});
  const auto* padded =
      static_cast<const float*>(pad_planes(context, images, window, plan.padded_height, plan.padded_width));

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
            for (int i = 0; i < kRun; ++i) run[i] = direct_match_of(covariance[i], variance[i]);
            float* row = matches + images.plane_start(plane) + (top + k) * images.row_length();
            for (int i = 0; i < min(images.width - left, kRun); ++i)
              row[(left + i) * images.pixel_stride()] = run[i];
          });
    }
  });
  if (is_float(images.dtype)) {
    map_samples<float>(context, images.holding(matches, DType::kFloat32), matches,
                       SettleMatches<kStack>{images, plan, padded, normalized});
  }
}

}  // namespace

const void* pad_planes(Context& context, const Images& images, const TemplateShape& window, int height,
                       int width) {
  void* padded = nullptr;
  visit_sample(images.dtype, [&]<class T>(T) {
    Real<T>* samples = context.scratch<Real<T>>(images.planes() * height * width);
    fill_rows(context, samples, images.planes() * height, width, PadPlanes<T>{images, window, height});
    padded = samples;
  });
  return padded;
}

void match_template(Context& context, const Images& images, const TemplateShape& window,
                    const double* pattern, float* matches) {
  double* normalized = context.scratch<double>(int64_t(images.channels) * window.area());
  parallel_each(images.channels, window.area(), [&](int64_t channel) {
    normalize(pattern + channel * window.area(), window.area(), normalized + channel * window.area());
  });
  if (can_sum_directly(images, window) &&
      prefers("match_template.sums.direct", window.area() < kFourierArea)) {
    return visit_stack_height(
        window, [&](auto stack) { match_in_stacks<stack>(context, images, window, normalized, matches); });
  }
  settle_for("match_template.sums.fourier");
  match_by_fourier(context, images, window, normalized, matches);
}

}  // namespace gpuops::image
