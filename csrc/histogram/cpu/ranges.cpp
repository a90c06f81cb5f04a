// The extremes, ranges and edges of rows, on the CPU.
#include <vector>

#include "histogram/cpu/batches.h"
#include "histogram/cpu/methods.h"
#include "histogram/running.h"
#include "host/extremes.h"

namespace gpuops::histogram {
namespace {

template <class Float>
void find_extremes_as(const Samples& samples, SharedExtremes* found) {
  const Schedule schedule(samples, 1);
  std::vector<Extremes<Float>> seen(schedule.slices * samples.rows);
  schedule.run([&](const Task& task) {
    task.for_each_batch(samples, [&](const Batch& batch) {
      Float values[kBatch];
      batch.read(samples.values, values);
      batch.replace_masked(samples.mask, values, Float(NAN));
      seen[task.slice * samples.rows + batch.row].merge(extremes_of(values, batch.size));
    });
  });
  for (int64_t row = 0; row < samples.rows; ++row) {
    for (int64_t slice = 1; slice < schedule.slices; ++slice)
      seen[row].merge(seen[slice * samples.rows + row]);
    found[row] = SharedExtremes::of(seen[row]);
  }
}

template <class Edge>
void write_edges_as(int64_t rows, const Binning& binning, void* edges) {
  parallel_each(rows, binning.bins, [&](int64_t row) {
    const auto bins = binning.of_row<EvenBins<Edge>>(row);
    Edge* own = static_cast<Edge*>(edges) + row * (binning.bins + 1);
    for (int i = 0; i <= binning.bins; ++i) own[i] = bins.edge(i);
  });
}

}  // namespace

const SharedExtremes* find_sample_extremes(Context& context, const Samples& samples) {
  SharedExtremes* found = context.scratch<SharedExtremes>(samples.rows);
  const auto find =
      has_float_edges(samples.values.dtype) ? find_extremes_as<float> : find_extremes_as<double>;
  find(samples, found);
  return found;
}

void write_row_ranges(Context&, int64_t rows, const TensorBounds& bounds, Range* ranges) {
  for (int64_t row = 0; row < rows; ++row) ranges[row] = bounds.of_row(row);
}

void write_even_edges(Context&, int64_t rows, const Binning& binning, DType dtype, void* edges) {
  (dtype == DType::kFloat32 ? write_edges_as<float> : write_edges_as<double>)(rows, binning, edges);
}

}  // namespace gpuops::histogram
