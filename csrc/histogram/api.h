// Histograms on pointers. All of them come down to rows of samples, and a rule that gives a sample its bin.
//
// This counts the ids in each row of a contiguous int32 [rows, length] into an int64 [rows, bins]:
//
//   histogram::Samples samples;
//   samples.rows = samples.row_sizes[0] = rows;
//   samples.run_length = length;
//   samples.values = {.data = ids, .dtype = DType::kInt32, .row_strides = {length}, .stride = 1};
//   histogram::count(context, samples, histogram::Binning::of_ids(bins), counts);
//
// A binding can fill the Samples from tensors, with RowView<Samples> of binding/row_view.h. Any strides work,
// and arrays need only the alignment of their elements. The quickest methods are found only if dimensions of
// size 1 are left out, and neighbours that are contiguous are merged.
//
// All pointers are on the call's device, unless a comment says otherwise. Outputs are contiguous, and need
// not be cleared. No entry waits for the device.
#pragma once

#include "core/entry.h"
#include "core/strided_rows.h"
#include "histogram/binning.h"
#include "histogram/grid.h"
#include "histogram/sketch.h"

namespace gpuops::histogram {

// A sample is left out where the mask has a zero byte.
struct Samples : StridedRows {
  Operand columns;  // Optional: the second id of each pair, of any integer type.
  Operand weights;  // Only for sum_weights, and of any type.
};

// Writes [rows, bins] counts. There must be at least one row, one sample in a row, and one bin. A sample that
// has no bin is left out.
inline Entry<void(Context&, const Samples&, const Binning&, int64_t* counts)> count{"histogram", "count"};

// The same, but each sample adds its weight. On a GPU, the sums have the same bits on every run only if
// `is_deterministic` is set, which takes several passes.
inline Entry<void(Context&, const Samples&, const Binning&, bool is_deterministic, double* sums)> sum_weights{
    "histogram", "sum_weights"};

// Returns the least and greatest finite value of each row, in scratch, for Bounds::found. There must be at
// least one row, but it may be empty.
inline Entry<const SharedExtremes*(Context&, const Samples&)> find_extremes{"histogram", "find_extremes"};

// Writes the range of each row, for Binning::ranges.
inline Entry<void(Context&, int64_t rows, const TensorBounds&, Range* ranges)> write_ranges{"histogram",
                                                                                            "write_ranges"};

// Writes the [rows, bins + 1] edges of even bins. `dtype` is float32 or float64.
inline Entry<void(Context&, int64_t rows, const Binning&, DType dtype, void* edges)> write_edges{
    "histogram", "write_edges"};

// The state of a running histogram, whose bins grow with the data. It starts as zeros.
struct RunningState {
  int bins;         // From 2 to kMaxRunningBins.
  int64_t* counts;  // [rows, bins].
  Grid* grids;      // [rows].
};

// Writes the state that follows from `before`, which is only read, and from the samples. These have no mask,
// and at least one row. If the rows are empty, the caller must have cleared the counts of `after`.
inline Entry<void(Context&, const Samples&, const RunningState& before, const RunningState& after)>
    update_running{"histogram", "update_running"};

// Adds the samples to a state and to a sketch, in place. They have no mask, and there is at least one. Calls
// that change the same state take turns, whatever threads and streams they come from.
inline Entry<void(Context&, const Samples&, const RunningState&, const Sketch&)> accumulate{"histogram",
                                                                                            "accumulate"};

}  // namespace gpuops::histogram
