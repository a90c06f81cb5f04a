// Chooses how the GPU reads the samples, and holds the kernels that only touch outputs.
#include <bit>

#include "device/upload.cuh"
#include "histogram/strategies.cuh"

namespace gpuops::histogram {
namespace {

template <class Edge>
__global__ void edges_kernel(int64_t total, Binning binning, Edge* edges) {
  for (int64_t i = grid_thread_index(); i < total; i += grid_thread_count()) {
    edges[i] = binning.of_row<EvenBins<Edge>>(i / (binning.bins + 1)).edge(i % (binning.bins + 1));
  }
}

__global__ void ranges_kernel(int64_t rows, HeldBounds bounds, Range* ranges) {
  for (int64_t row = grid_thread_index(); row < rows; row += grid_thread_count())
    ranges[row] = bounds.of_row(row);
}

// Horner's rule, from the last digit up. Sums stay in units of a digit until the end, so none overflows
// early.
__global__ void add_digit_kernel(int64_t total, WeightDigit digit, const double* digit_sums, double* sums) {
  for (int64_t i = grid_thread_index(); i < total; i += grid_thread_count()) {
    const double units = digit_sums[i] + scalbn(sums[i], -digit.bits);
    const double sum = digit.position == 0 ? scalbn(units, digit.unit_exponent(i)) : units;
    sums[i] = sum == sum ? sum : std::numeric_limits<double>::quiet_NaN();  // Payloads depend on the order.
  }
}

void add_weights(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
                 double* sums) {
  if (stream_weights(context, samples, binning, digit, sums)) return;
  settle_for("histogram.weighted.tiled");
  tile_weights(context, samples, binning, digit, sums);
}

}  // namespace

const SharedExtremes* find_extremes(Context& context, const Samples& samples) {
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, samples.rows);
  if (samples.per_row() == 0 || stream_extremes(context, samples, found)) return found;
  settle_for("histogram.extremes.tiled");
  tile_extremes(context, samples, found);
  return found;
}

void write_ranges(Context& context, int64_t rows, const HeldBounds& bounds, Range* ranges) {
  HeldBounds uploaded = bounds;
  for (HeldBound* bound : {&uploaded.low, &uploaded.high}) {
    if (bound->is_on_host) bound->data = upload(context, bound->data, rows * width_of(bound->dtype));
  }
  launch<ranges_kernel>(context, grid_stride_shape(rows), rows, uploaded, ranges);
}

void count(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const auto stream = width_of(samples.values.dtype) == 1          ? stream_bytes
                      : binning.rule == Binning::Rule::kGivenEdges ? stream_between_edges
                      : is_float(samples.values.dtype)             ? stream_floats
                                                                   : stream_integers;
  if (stream(context, samples, binning, counts)) return;
  settle_for("histogram.tiled");
  tile_counts(context, samples, binning, counts);
}

void sum_weights(Context& context, const Samples& samples, const Binning& binning, bool reproducibly,
                 double* sums) {
  if (!reproducibly && prefers("histogram.weights.atomic", true))
    return add_weights(context, samples, binning, {}, sums);
  settle_for("histogram.weights.by_digits");

  // A row's digits must sum within 53 bits, and all that is cut off must stay below the result's last bit.
  const int64_t total = samples.rows * binning.bins;
  const int headroom = std::bit_width(uint64_t(samples.per_row()));
  WeightDigit digit{cleared_scratch<uint64_t>(context, total), -1, max(53 - headroom, 1)};
  double* digit_sums = context.scratch<double>(total);
  add_weights(context, samples, binning, digit, digit_sums);
  clear(context, sums, total);
  for (digit.position = ceil_div(53 + headroom, digit.bits) - 1; digit.position >= 0; --digit.position) {
    add_weights(context, samples, binning, digit, digit_sums);
    launch<add_digit_kernel>(context, grid_stride_shape(total), total, digit, digit_sums, sums);
  }
}

template <class Edge>
void write_edges(Context& context, int64_t rows, const Binning& binning, Edge* edges) {
  const int64_t total = rows * (binning.bins + 1);
  launch<edges_kernel<Edge>>(context, grid_stride_shape(total), total, binning, edges);
}

template void write_edges(Context&, int64_t, const Binning&, float*);
template void write_edges(Context&, int64_t, const Binning&, double*);

}  // namespace gpuops::histogram
