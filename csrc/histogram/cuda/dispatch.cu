// Chooses the GPU's method, from the shape, the strides and the number of bins. The values play no part.
//
// Long contiguous rows are streamed, with the quickest table that fits in shared memory. Everything else goes
// through tiles. tuning.h has the thresholds.
#include "core/method.h"
#include "histogram/cuda/methods.cuh"
#include "histogram/cuda/weights.cuh"
#include "histogram/running.h"

namespace gpuops::histogram {
namespace {

using Rule = Binning::Rule;

// `channels` interleaved rows are streamed as one.
bool can_stream(const Samples& samples, int channels = 1) {
  return samples.values.stride == channels && !samples.columns.data &&
         (!samples.mask.data || samples.mask.stride == 1);
}

bool repays_streaming(const Samples& samples, int channels = 1) {
  const int64_t run_bytes = samples.run_length * channels * width_of(samples.values.dtype);
  return run_bytes >= tuning::kLeastRunBytes && run_bytes * samples.runs >= tuning::kLeastRowBytes;
}

// With too few samples, most of a table would be cleared and flushed for nothing.
bool repays_table(const Samples& samples, int bins) {
  return repays_streaming(samples) && bins <= samples.per_row() * 4 &&
         (bins <= tuning::kLargestTableForFewSamples ||
          samples.rows * samples.per_row() >= 16 * int64_t(bins));
}

// A block that has a row to itself also clears the row's output, which must not be most of its work.
bool repays_cache(const Samples& samples, const StreamPlan& plan, int bins) {
  return repays_streaming(samples) && (!plan.stream.has_block_per_row() || bins <= samples.per_row());
}

TilePlan plan_tiles(const Samples& samples, int bins, int counter_bytes) {
  // A block must have several samples for each bin, so large tables may leave most of the GPU without work.
  const int64_t most_tables = samples.rows * ceil_div(samples.per_row(), 4 * int64_t(bins));
  const bool repays = bins <= samples.per_row() * 4 && most_tables >= current_device().multiprocessors / 4;
  const bool is_on_chip = TilePlan::fits_on_chip(bins, counter_bytes) &&
                          prefers("histogram.tables.shared", bins <= tuning::kSmallTableBins || repays);
  if (!is_on_chip) settle_for("histogram.tables.global");
  return TilePlan(samples, bins, counter_bytes, is_on_chip);
}

// Each `try_` function returns whether it has done the work.

bool try_bytes(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const bool are_pixels = samples.values.row_strides[0] == 1 && samples.values.stride == samples.row_sizes[0];
  const int channels =
      are_pixels && samples.row_sizes[0] <= 4 && !samples.mask.data ? samples.row_sizes[0] : 1;
  if (!can_stream(samples, channels) || !prefers("histogram.bytes", repays_streaming(samples, channels)))
    return false;
  count_bytes(context, samples, binning, channels, counts);
  return true;
}

bool try_patterns(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const DType dtype = samples.values.dtype;
  if (!is_float(dtype) || width_of(dtype) != 2 || samples.mask.data) return false;
  const PatternTable table = pattern_table();
  if (table.reach < 0) return false;
  const StreamPlan plan(samples, 1, table.bytes);
  const int least_reach = dtype == DType::kFloat16 ? Float16(tuning::kLeastPatternReach).bits
                                                   : BFloat16(tuning::kLeastPatternReach).bits;
  const bool are_counters_quick = binning.rule == Rule::kEven && binning.bins <= tuning::kMostQuickBins;
  const int least_samples =
      are_counters_quick ? tuning::kLeastPatternSamplesIfQuick : tuning::kLeastPatternSamples;
  const bool repays =
      repays_streaming(samples) && plan.samples_per_table >= least_samples && table.reach > least_reach;
  if (!prefers("histogram.patterns", repays)) return false;
  count_patterns(context, samples, binning, table, plan, counts);
  return true;
}

// More edges than fit on chip are left to the tiles, since searching them in global memory hides all else.
bool try_shared_edges(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if (!is_float(samples.values.dtype) || !shared_edges_fit(samples.values.dtype, binning.bins) ||
      !prefers("histogram.shared_edges", repays_table(samples, binning.bins)))
    return false;
  count_between_shared_edges(context, samples, binning, counts);
  return true;
}

bool try_counters(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const int bins = binning.bins, table_bytes = current_device().shared_per_block - kBinsBytes;
  if (bins <= table_bytes / 4 && prefers("histogram.wide_counters", repays_table(samples, bins))) {
    count_in_wide_counters(context, samples, binning, counts);
    return true;
  }
  if (bins <= table_bytes / 2 && !samples.mask.data &&
      prefers("histogram.packed_counters", repays_table(samples, bins))) {
    count_in_packed_counters(context, samples, binning, counts);
    return true;
  }
  const StreamPlan plan(samples, 1, 0);
  if (!prefers("histogram.cached_counters", repays_cache(samples, plan, bins))) return false;
  count_in_cache(context, samples, binning, plan, counts);
  return true;
}

bool try_streaming(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const DType dtype = samples.values.dtype;
  if (width_of(dtype) == 1) return try_bytes(context, samples, binning, counts);
  if (!can_stream(samples)) return false;
  if (try_patterns(context, samples, binning, counts)) return true;
  if (binning.rule == Rule::kGivenEdges) return try_shared_edges(context, samples, binning, counts);
  const bool has_counters =
      binning.rule == Rule::kIds ||
      (binning.rule == Rule::kEven && dtype != DType::kUInt32 && dtype != DType::kUInt64);
  return has_counters && try_counters(context, samples, binning, counts);
}

// Returns in how many passes ids are summed, so that the sums of each pass stay in L2.
int windows_for(const Samples& samples, const StreamPlan& plan, int bins) {
  const int64_t cached_bytes = current_device().l2_bytes * tuning::kPercentOfL2ForSums / 100;
  const int windows = ceil_div(bins * int64_t(sizeof(double)), cached_bytes);
  const bool is_faster = windows > 1 && windows <= tuning::kMostWindows && samples.per_row() >= bins;
  if (!plan.stream.has_block_per_row() && prefers("histogram.weighted.bins.in_windows", is_faster))
    return max(windows, 2);
  settle_for("histogram.weighted.bins.at_once");
  return 1;
}

bool try_streaming_weights(Context& context, const Samples& samples, const Binning& binning,
                           WeightDigit digit, double* sums) {
  const DType dtype = samples.values.dtype;
  const bool are_ids = binning.rule == Rule::kIds && width_of(dtype) >= 4;
  const bool are_floats = binning.rule == Rule::kEven && dtype == DType::kFloat32;
  if (!(are_ids || are_floats) || !can_stream(samples) || samples.mask.data || samples.weights.stride != 1 ||
      samples.weights.dtype != DType::kFloat32)
    return false;
  const int bins = binning.bins;
  const bool has_all_bins =
      bins <= current_device().shared_per_block / int(sizeof(double)) && bins <= samples.per_row() * 4;
  const StreamPlan plan(samples, 1, has_all_bins ? LaneCounters<double>::bytes_for(bins, 1) : 0);
  if (!prefers("histogram.weighted.streamed",
               has_all_bins ? repays_streaming(samples) : repays_cache(samples, plan, bins)))
    return false;
  const int windows = are_ids ? windows_for(samples, plan, bins) : 1;
  sum_streamed(context, samples, binning, plan, has_all_bins, windows, digit, sums);
  return true;
}

void sum_with_atomics(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
                      double* sums) {
  if (try_streaming_weights(context, samples, binning, digit, sums)) return;
  settle_for("histogram.weighted.tiled");
  const TilePlan plan = plan_tiles(samples, binning.bins, sizeof(double));
  if (!plan.is_on_chip && plan.is_across && plan.groups == 1) {
    const bool do_rows_share_ids = samples.values.row_strides[0] == 0;
    if (prefers(
            "histogram.sums.interleaved",
            do_rows_share_ids && samples.per_row() >= max(binning.bins, tuning::kLeastInterleavedSamples)))
      return sum_interleaved(context, samples, binning, plan, digit, sums);
    settle_for("histogram.sums.by_row");
  }
  sum_in_tiles(context, samples, binning, plan, digit, sums);
}

void sum_sample_weights(Context& context, const Samples& samples, const Binning& binning,
                        bool is_deterministic, double* sums) {
  if (!is_deterministic && prefers("histogram.weights.atomic", true))
    return sum_with_atomics(context, samples, binning, {}, sums);
  settle_for("histogram.weights.by_digits");
  sum_by_digits(context, samples, binning, sum_with_atomics, sums);
}

}  // namespace

void count_samples(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if (try_streaming(context, samples, binning, counts)) return;
  settle_for("histogram.tiled");
  count_in_tiles(context, samples, binning, plan_tiles(samples, binning.bins, sizeof(uint32_t)), counts);
}

const SharedExtremes* find_sample_extremes(Context& context, const Samples& samples) {
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, samples.rows);
  if (samples.per_row() == 0) return found;
  if (can_stream(samples) && width_of(samples.values.dtype) > 1 &&
      prefers("histogram.extremes.streamed", repays_streaming(samples))) {
    stream_extremes(context, samples, found);
    return found;
  }
  settle_for("histogram.extremes.tiled");
  tile_extremes(context, samples, found);
  return found;
}

const SharedExtremes* count_buckets(Context& context, const Samples& samples, const SketchPass& pass,
                                    bool wants_extremes) {
  if (is_float(samples.values.dtype) && can_stream(samples) && sketch_table_fits() &&
      prefers("histogram.sketch.streamed",
              repays_streaming(samples) && samples.per_row() >= tuning::kLeastSketchSamples)) {
    SharedExtremes* found = wants_extremes ? cleared_scratch<SharedExtremes>(context, samples.rows) : nullptr;
    stream_buckets(context, samples, pass, found);
    return found;
  }
  settle_for("histogram.sketch.tiled");
  tile_buckets(context, samples, pass);
  return wants_extremes ? find_sample_extremes(context, samples) : nullptr;
}

GPUOPS_EXPORT(count, count_samples);
GPUOPS_EXPORT(sum_weights, sum_sample_weights);
GPUOPS_EXPORT(find_extremes, find_sample_extremes);
GPUOPS_EXPORT(write_ranges, write_row_ranges);
GPUOPS_EXPORT(write_edges, write_even_edges);
GPUOPS_EXPORT(update_running, update_into_new_state);
GPUOPS_EXPORT(accumulate, update_in_place);

}  // namespace gpuops::histogram
