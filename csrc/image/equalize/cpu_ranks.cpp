// Equalization of floats on the CPU.
#include "image/equalize/ranks.h"
#include "image/fill.h"

namespace gpuops::image {

void find_rank_bins(Context& context, const Images& images, const Scale* scales, uint16_t* bins) {
  visit_float_sample(images.dtype, [&]<class T>(T) {
    map_samples<T>(context, images, bins, ToRankBins<T>{scales, rank_bin_bits(images)});
  });
}

void equalize_by_ranks(Context& context, const Images& images, const Scale* scales, const int64_t* all_counts,
                       void* equalized) {
  const int bits = rank_bin_bits(images), bins = 1 << bits;
  float* tables = context.scratch<float>(images.planes() * 2 * bins);
  parallel_each(images.planes(), 4 * bins, [&](int64_t plane) {
    const int64_t* counts = all_counts + plane * bins;
    const uint64_t below_brightest = count_below_brightest(counts, bins);
    uint64_t below = 0;
    for (int bin = 0; bin < bins; below += counts[bin++])
      write_ranks(scales[plane], bin, below, counts[bin], below_brightest, tables + plane * 2 * bins);
  });
  visit_float_sample(images.dtype, [&]<class T>(T) {
    map_samples<T>(context, images, static_cast<T*>(equalized), FromRanks<T>{scales, bits, tables});
  });
}

}  // namespace gpuops::image
