// Template matching by direct sums on a GPU. image/match.h has the idea. A thread takes two stacks of
// windows, a warp apart, which share the loads of the weights.
#include "device/block/scan.cuh"
#include "image/cuda/fill.cuh"
#include "image/cuda/planes.cuh"
#include "image/match.h"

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

// Gives each channel of the template mean 0 and norm 1, with a block for each.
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

}  // namespace

const double* normalize_template(Context& context, int channels, const Pattern& pattern) {
  double* normalized = context.scratch<double>(int64_t(channels) * pattern.shape.area());
  launch<normalize_kernel>(context, {channels, kTemplateThreads}, pattern.values, pattern.shape.area(),
                           normalized);
  return normalized;
}

void match_directly(Context& context, const MatchJob& job, bool in_tall_stacks) {
  const auto sum = [&]<int kStack>(const Correlation<kStack>& plan, const float* padded,
                                   const Vec<float, kStack>* weights) {
    const int64_t warps = job.images.planes() * plan.stacks * plan.runs;
    launch<match_kernel<kStack>>(context, {ceil_div(warps * kWarpSize, kThreads), kThreads}, job.images, plan,
                                 padded, weights, job.matches);
  };
  in_tall_stacks ? match_in_stacks<kTallStack>(context, job, kRun, sum)
                 : match_in_stacks<1>(context, job, kRun, sum);
}

}  // namespace gpuops::image
