// Template matching on the CPU.
#include "image/fill.h"
#include "image/lanes.h"
#include "image/match_template/match.h"

namespace gpuops::image {
namespace {

using Floats = VectorOf<float>::Type;

template <int kStack>
void match_in_stacks(Context& context, const Images& images, const TemplateShape& window,
                     const double* patterns, float* matches) {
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

void match_template(Context& context, const Images& images, const TemplateShape& window,
                    const double* pattern, float* matches) {
  visit_stack_height(window,
                     [&](auto stack) { match_in_stacks<stack>(context, images, window, pattern, matches); });
}

}  // namespace gpuops::image
