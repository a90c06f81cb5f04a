// Template matching. A thread takes two stacks of windows, a warp apart, which share the loads of the
// weights.
#include "device/block.cuh"
#include "image/fill.cuh"
#include "image/match_template/match.h"

namespace gpuops::image {
namespace {

constexpr int kRun = 2 * kWarpSize;
constexpr int kThreads = 128, kWeightThreads = 256;

struct Pair {
  float first, second;

  __device__ Pair operator-(Pair other) const { return {first - other.first, second - other.second}; }
  __device__ Pair operator*(Pair other) const { return {first * other.first, second * other.second}; }
  __device__ Pair operator*(float factor) const { return {first * factor, second * factor}; }
  __device__ void operator+=(Pair other) { first += other.first, second += other.second; }
};

// A block for each channel of the template.
template <int kStack>
__global__ __launch_bounds__(kWeightThreads) void weights_kernel(Correlation<kStack> plan,
                                                                 const double* patterns,
                                                                 Vec<float, kStack>* weights) {
  const int area = plan.window.area();
  const double* pattern = patterns + int64_t(blockIdx.x) * area;
  const auto value = [&](int i) { return finite_or_zero(pattern[i]) - finite_or_zero(pattern[0]); };
  double sum = 0, squares = 0;
  for (int i = threadIdx.x; i < area; i += kWeightThreads) sum += value(i);
  const double mean = block_prefix<kWeightThreads>(sum).total / area;
  for (int i = threadIdx.x; i < area; i += kWeightThreads) squares += (value(i) - mean) * (value(i) - mean);
  const double scale = finite_or_zero(1 / sqrt(block_prefix<kWeightThreads>(squares).total));
  for (int i = threadIdx.x; i < plan.weights_per_channel(); i += kWeightThreads) {
    weights[int64_t(blockIdx.x) * plan.weights_per_channel() + i] =
        plan.weights_at(i, [&](int own) { return (value(own) - mean) * scale; });
  }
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
        if (x < images.width) row[x * images.pixel_stride()] = match_of(covariance.first, variance.first);
        if (x + kWarpSize < images.width) {
          row[(x + kWarpSize) * images.pixel_stride()] = match_of(covariance.second, variance.second);
        }
      });
}

template <int kStack>
void match_in_stacks(Context& context, const Images& images, const TemplateShape& window,
                     const double* pattern, float* matches) {
  const Correlation<kStack> plan(images, window, kRun);
  auto* weights = context.scratch<Vec<float, kStack>>(int64_t(images.channels) * plan.weights_per_channel());
  launch<weights_kernel<kStack>>(context, {images.channels, kWeightThreads}, plan, pattern, weights);
  const int64_t rows = images.planes() * plan.padded_height;
  float* padded = context.scratch<float>(rows * plan.padded_width);
  visit_sample(images.dtype, [&]<class T>(T) {
    fill_rows(context, padded, rows, plan.padded_width, PadPlanes<T>{images, window, plan.padded_height});
  });
  const int64_t warps = images.planes() * plan.stacks * plan.runs;
  launch<match_kernel<kStack>>(context, {ceil_div(warps * kWarpSize, kThreads), kThreads}, images, plan,
                               padded, weights, matches);
}

}  // namespace

void match_template(Context& context, const Images& images, const TemplateShape& window,
                    const double* pattern, float* matches) {
  visit_stack_height(window,
                     [&](auto stack) { match_in_stacks<stack>(context, images, window, pattern, matches); });
}

}  // namespace gpuops::image
