// Equalization of floats on the GPU. A block makes each plane's table, and every sample is looked up.
#include "device/cumulative.cuh"
#include "image/equalize/ranks.h"
#include "image/planes.cuh"

namespace gpuops::image {
namespace {

constexpr int kTableThreads = 512;

__global__ __launch_bounds__(kTableThreads) void ranks_kernel(const Scale* scales, const int64_t* counts,
                                                              int bins, float* tables) {
  const int64_t first = int64_t(blockIdx.x) * bins;
  const Scale scale = scales[blockIdx.x];
  const auto cumulative =
      cumulative_counts<kTableThreads>(bins, [&](int bin) -> uint64_t { return counts[first + bin]; });
  const uint64_t below_brightest = cumulative.total() ? cumulative.locate(cumulative.total() - 1).below : 0;
  cumulative.for_each(
      [&](auto at) { write_ranks(scale, at.bin, at.below, at.count, below_brightest, tables + 2 * first); });
}

}  // namespace

void find_rank_bins(Context& context, const Images& images, const Scale* scales, uint16_t* bins) {
  visit_float_sample(images.dtype, [&]<class T>(T) {
    map_samples<T>(context, images, bins, ToRankBins<T>{scales, rank_bin_bits(images)});
  });
}

void equalize_by_ranks(Context& context, const Images& images, const Scale* scales, const int64_t* counts,
                       void* equalized) {
  const int bits = rank_bin_bits(images), bins = 1 << bits;
  float* tables = context.scratch<float>(images.planes() * 2 * bins);
  launch<ranks_kernel>(context, {images.planes(), kTableThreads}, scales, counts, bins, tables);
  visit_float_sample(images.dtype, [&]<class T>(T) {
    map_samples<T>(context, images, static_cast<T*>(equalized), FromRanks<T>{scales, bits, tables});
  });
}

}  // namespace gpuops::image
