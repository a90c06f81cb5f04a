// Local entropy on the CPU. One method serves every input: quantise the elements, then slide the window.
#include <algorithm>
#include <vector>

#include "entropy/cpu/sliding_window.h"
#include "host/extremes.h"

namespace gpuops::entropy {
namespace {

// Returns the padded codes. A code is a level plus 1.
const uint32_t* quantise(Context& context, const Volumes& volumes, const Levels& levels,
                         const PaddedLayout& padding) {
  const Extent extent = volumes.extent;
  uint32_t* codes = context.scratch<uint32_t>(padding.size(volumes.count));
  parallel_ranges(padding.size(volumes.count), 1,
                  [=](int64_t begin, int64_t end) { std::fill(codes + begin, codes + end, 0); });
  visit_levels(volumes.dtype, levels, [&]<class T, class Bins>(T, Bins*) {
    parallel_each(volumes.size() / extent.width, extent.width, [&](int64_t row) {
      const int64_t plane = row / extent.height, first = row * extent.width;
      const Bins bins = bins_of<Bins>(levels, plane / extent.depth);
      const T* elements = static_cast<const T*>(volumes.data) + first;
      uint32_t* target =
          codes + padding.start_of(plane, extent.depth) + row % extent.height * padding.row_pitch;
      for (int64_t x = 0; x < extent.width; ++x) target[x] = bins(typename Bins::Value(elements[x])) + 1;
      for (int64_t x = 0; volumes.mask && x < extent.width; ++x)
        target[x] = volumes.mask[first + x] ? target[x] : 0;
    });
  });
  return codes;
}

const SharedExtremes* find_extremes(Context& context, const Volumes& volumes) {
  constexpr int kBatch = 512;  // This many widened elements stay in the first-level cache.
  const int64_t size = volumes.extent.size(), batches = ceil_div(size, kBatch);
  std::vector<Extremes<double>> seen(volumes.count * batches);
  visit_dtype(volumes.dtype, [&]<class T>(T) {
    parallel_each(seen.size(), kBatch, [&](int64_t index) {
      const int64_t begin = index % batches * kBatch, first = index / batches * size + begin;
      const int count = min(size - begin, kBatch);
      EdgeOf<T> values[kBatch];
      for (int i = 0; i < count; ++i) values[i] = EdgeOf<T>(static_cast<const T*>(volumes.data)[first + i]);
      for (int i = 0; volumes.mask && i < count; ++i) values[i] = volumes.mask[first + i] ? values[i] : NAN;
      const auto [least, greatest] = extremes_of(values, count);
      seen[index] = {least, greatest};
    });
  });
  SharedExtremes* found = context.scratch<SharedExtremes>(volumes.count);
  for (int64_t image = 0; image < volumes.count; ++image) {
    for (int64_t batch = 1; batch < batches; ++batch)
      seen[image * batches].merge(seen[image * batches + batch]);
    found[image] = SharedExtremes::of(seen[image * batches]);
  }
  return found;
}

void quantise_and_slide(Context& context, const Volumes& volumes, Levels levels, const Window& window,
                        float* entropy) {
  if (levels.bounds.needs_data()) levels.bounds.found = find_extremes(context, volumes);
  const SlidingWindow sliding(volumes.extent, window);
  std::vector<int64_t> terms;
  std::vector<int32_t> steps;
  for (int n = 0; n <= sliding.area(); ++n) terms.push_back(n_log_n(n));
  for (int n = 0; n < sliding.area(); ++n) steps.push_back(terms[n + 1] - terms[n]);
  sliding.slide(quantise(context, volumes, levels, sliding.padding()), volumes.count, levels.count,
                {terms.data(), steps.data()}, entropy);
}

}  // namespace

GPUOPS_EXPORT(compute_entropy, quantise_and_slide);

}  // namespace gpuops::entropy
