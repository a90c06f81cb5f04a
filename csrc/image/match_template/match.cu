// Template matching. A thread takes two stacks of windows, a warp apart, which share the loads of the
// weights.
#include "device/block/scan.cuh"
#include "image/fill.cuh"
#include "image/match_template/fourier.h"
#include "image/planes.cuh"

namespace gpuops::image {
namespace {

constexpr int kRun = 2 * kWarpSize;
constexpr int kThreads = 128, kTemplateThreads = 1024;

struct Pair {
  float first, second;

  __device__ Pair operator-(Pair other) const { return {first - other.first, second - other.second}; }
  __device__ Pair operator*(Pair other) const { return {first * other.first, second * other.second}; }
  __device__ Pair operator*(float factor) const { return {first * factor, second * factor}; }
  __device__ void operator+=(Pair other) { first += other.first, second += other.second; }
};

// Gives each channel of the template mean 0 and norm 1, with a block for each. One that holds NaN or an
// infinity becomes all NaN.
__global__ __launch_bounds__(kTemplateThreads) void normalize_kernel(const double* __restrict__ patterns,
                                                                     int area,
                                                                     double* __restrict__ normalized) {
  const int64_t first = int64_t(blockIdx.x) * area;
  const auto value = [&](int i) { return patterns[first + i] - patterns[first]; };
  double sum = 0, squares = 0;
  for (int i = threadIdx.x; i < area; i += kTemplateThreads) sum += value(i);
  const double mean = block_scan<kTemplateThreads>(sum).total / area;
  for (int i = threadIdx.x; i < area; i += kTemplateThreads) squares += (value(i) - mean) * (value(i) - mean);
  const double scale = finite_or_zero(1 / sqrt(block_scan<kTemplateThreads>(squares).total));
  for (int i = threadIdx.x; i < area; i += kTemplateThreads)
    normalized[first + i] = (value(i) - mean) * scale;
}

// The warps of a block lie one below the other, where their windows overlap most.
template <int kStack>
__global__ __launch_bounds__(kThreads) void match_kernel(Images images, Correlation<kStack> plan,
                                                         const float* __restrict__ padded,
                                                         const Vec<float, kStack>* __restrict__ weights,
                                                         float* matches) {
  const int64_t warp = grid_thread_index() / kWarpSize, plane = warp / plan.stacks / plan.runs;
  if (plane >= images.planes()) return;
  const int top = warp % plan.stacks * kStack, x = warp / plan.stacks % plan.runs * kRun + lane_index();
  float* output = matches + images.plane_start(plane) + int64_t(top) * images.row_length();
  plan.run(
      padded + (plane * plan.padded_height + top) * plan.padded_width + x,
      weights + plane % images.channels * plan.weights_per_channel(),
      [](const float* sample) { return Pair{sample[0], sample[kWarpSize]}; },
      [&](int k, Pair covariance, Pair variance) {
        if (top + k >= images.height) return;
        float* row = output + int64_t(k) * images.row_length();
        if (x < images.width)
          row[x * images.pixel_stride()] = direct_match_of(covariance.first, variance.first);
        if (x + kWarpSize < images.width) {
          row[(x + kWarpSize) * images.pixel_stride()] = direct_match_of(covariance.second, variance.second);
        }
      });
}

template <int kStack>
void match_in_stacks(Context& context, const Images& images, const TemplateShape& window,
                     const double* normalized, float* matches) {
  const Correlation<kStack> plan(images, window, kRun);
  auto* weights = context.scratch<Vec<float, kStack>>(int64_t(images.channels) * plan.weights_per_channel());
  fill_rows(context, weights, images.channels, plan.weights_per_channel(),
            StackWeights<kStack>{plan, normalized});
  const auto* padded =
      static_cast<const float*>(pad_planes(context, images, window, plan.padded_height, plan.padded_width));
  const int64_t warps = images.planes() * plan.stacks * plan.runs;
  launch<match_kernel<kStack>>(context, {ceil_div(warps * kWarpSize, kThreads), kThreads}, images, plan,
                               padded, weights, matches);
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
  launch<normalize_kernel>(context, {images.channels, kTemplateThreads}, pattern, window.area(), normalized);
  if (can_sum_directly(images, window) && prefers("match_template.sums.direct", true)) {
    return visit_stack_height(
        window, [&](auto stack) { match_in_stacks<stack>(context, images, window, normalized, matches); });
  }
  settle_for("match_template.sums.fourier");
  match_by_fourier(context, images, window, normalized, matches);
}

}  // namespace gpuops::image
