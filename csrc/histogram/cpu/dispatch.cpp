// Chooses the CPU's method.
#include "core/method.h"
#include "histogram/cpu/methods.h"
#include "histogram/running.h"

namespace gpuops::histogram {
namespace {

// A shorter row does not repay putting 256 counts into bins.
constexpr int kLeastBytesInRow = 1024;

bool is_plain(const Samples& samples) { return !samples.mask.data && !samples.columns.data; }

template <class Sum>
void histogram_of(Context& context, const Samples& samples, const Binning& binning, Sum* sums) {
  if (binning.rule == Binning::Rule::kIds && samples.values.dtype != DType::kBool && is_plain(samples))
    return histogram_of_ids(context, samples, binning.bins, sums);
  histogram_of_values(context, samples, binning, sums);
}

// Each slice adds its weights in order, and so do the slices, so the sums are always deterministic.
void sum_sample_weights(Context& context, const Samples& samples, const Binning& binning, bool,
                        double* sums) {
  histogram_of(context, samples, binning, sums);
}

}  // namespace

void count_samples(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if (is_plain(samples) && width_of(samples.values.dtype) == 1 &&
      prefers("histogram.bytes", samples.per_row() >= kLeastBytesInRow))
    return count_bytes(context, samples, binning, counts);
  settle_for("histogram.values");
  histogram_of(context, samples, binning, counts);
}

GPUOPS_EXPORT(count, count_samples);
GPUOPS_EXPORT(sum_weights, sum_sample_weights);
GPUOPS_EXPORT(find_extremes, find_sample_extremes);
GPUOPS_EXPORT(write_ranges, write_row_ranges);
GPUOPS_EXPORT(write_edges, write_even_edges);
GPUOPS_EXPORT(update_running, update_into_new_state);
GPUOPS_EXPORT(accumulate, update_in_place);

}  // namespace gpuops::histogram
