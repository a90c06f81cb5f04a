// Sums weights in tiles, by the kernel of tiled.cuh.
//
// Rows may share their ids, as the features of a point share its voxel. Neighbouring threads then add to the
// same bin of neighbouring rows at once. If the sums are interleaved as [bins, rows], those additions are one
// access to L2, and a second kernel transposes the sums.
#include "histogram/cuda/tiled.cuh"

namespace gpuops::histogram {
namespace {

__global__ void deinterleave_kernel(const double* __restrict__ interleaved, int rows, int64_t bins,
                                    double* __restrict__ sums) {
  for (int64_t bin = grid_thread_index(); bin < bins; bin += grid_thread_count()) {
#pragma unroll 4
    for (int row = 0; row < rows; ++row) sums[row * bins + bin] = interleaved[bin * rows + row];
  }
}

}  // namespace

void sum_in_tiles(Context& context, const Samples& samples, const Binning& binning, const TilePlan& plan,
                  WeightDigit digit, double* sums) {
  launch_tiles(context, samples, binning, plan, plan.shared_bytes(), digit, sums);
}

void sum_interleaved(Context& context, const Samples& samples, const Binning& binning, TilePlan plan,
                     WeightDigit digit, double* sums) {
  plan.pitch = 1, plan.bin_pitch = samples.rows;
  const int bytes =
      min(plan.shared_bytes(), tuning::kInterleavedCacheBytes / plan.blocks_per_multiprocessor());
  double* interleaved = context.scratch<double>(samples.rows * binning.bins);
  launch_tiles(context, samples, binning, plan, bytes, digit, interleaved);
  launch<deinterleave_kernel>(context, grid_stride_shape(binning.bins), interleaved, int(samples.rows),
                              int64_t(binning.bins), sums);
}

}  // namespace gpuops::histogram
