// Template matching by direct sums on the CPU. A vector holds neighbouring windows. See image/match.h.
#include "image/match.h"
#include "image/cpu/fill.h"
#include "image/cpu/lanes.h"

namespace gpuops::image {
namespace {

using Floats = VectorOf<float>::Type;
constexpr int kRun = sizeof(Floats) / sizeof(float);

// Gives a channel of the template mean 0 and norm 1.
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
void sum_stacks(const Images& images, const Correlation<kStack>& plan, const float* padded,
                const Vec<float, kStack>* weights, float* matches) {
  parallel_each(images.planes() * plan.stacks, int64_t(plan.runs) * plan.window.area(), [&](int64_t stack) {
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
}

}  // namespace

const double* normalize_template(Context& context, int channels, const Pattern& pattern) {
  const int64_t area = pattern.shape.area();
  double* normalized = context.scratch<double>(channels * area);
  parallel_each(channels, area, [&](int64_t channel) {
    normalize(pattern.values + channel * area, area, normalized + channel * area);
  });
  return normalized;
}

void match_directly(Context& context, const MatchJob& job, bool in_tall_stacks) {
  const auto sum = [&](const auto& plan, const float* padded, const auto* weights) {
    sum_stacks(job.images, plan, padded, weights, job.matches);
  };
  in_tall_stacks ? match_in_stacks<kTallStack>(context, job, kRun, sum)
                 : match_in_stacks<1>(context, job, kRun, sum);
}

}  // namespace gpuops::image
