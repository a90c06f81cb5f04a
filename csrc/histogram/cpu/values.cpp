// The general method on the CPU, for counts and for sums of weights.
//
// Samples go through in batches that stay in L1. A batch is converted, then a vectorised loop finds its bins,
// and only then is it counted. Plain ids need no bins found, and have a shorter loop.
#include <vector>

#include "histogram/cpu/bins.h"
#include "histogram/cpu/counting.h"
#include "histogram/cpu/methods.h"

namespace gpuops::histogram {
namespace {

template <class Bins, class Sum>
void tally_values(const Samples& samples, const Binning& binning, const Task& task, Sum* table) {
  struct Row {
    BinFinder<Bins> finder;
    BatchCounter counter;

    Row(const Binning& binning, int64_t row, int64_t length) : finder(binning, row, length) {}
  };
  std::vector<Row> rows;
  rows.reserve(task.end_row - task.first_row);
  for (int64_t row = task.first_row; row < task.end_row; ++row)
    rows.emplace_back(binning, row, task.end - task.begin);
  task.for_each_batch(samples, [&](const Batch& batch) {
    auto& [finder, counter] = rows[batch.row - task.first_row];
    int found[kBatch];
    finder.find(batch, samples.values, found);
    if (samples.columns.data) {
      int64_t columns[kBatch];
      batch.read(samples.columns, columns);
      for (int i = 0; i < batch.size; ++i) found[i] = binning.with_column(found[i], columns[i]);
    }
    batch.replace_masked(samples.mask, found, kNoBin);
    if constexpr (std::is_floating_point_v<Sum>) {
      add_weights(samples, batch, found, table + batch.row * binning.bins);
    } else {
      counter.count(samples, batch, found, table + batch.row * binning.bins, binning.bins);
    }
  });
}

template <class Sum>
void tally_ids(const Samples& samples, int bins, const Task& task, Sum* table) {
  visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      task.for_each_batch(samples, [&](const Batch& batch) {
        Sum weights[kBatch];
        if constexpr (std::is_floating_point_v<Sum>) batch.read(samples.weights, weights);
        const T* ids = static_cast<const T*>(samples.values.data) + batch.offset_in(samples.values);
        const int64_t step = batch.step_in(samples.values), size = batch.size;
        Sum* sums = table + batch.row * bins;
        for (int64_t i = 0; i < size; ++i) {
          if (const uint64_t id = ids[i * step]; id < uint64_t(bins))
            sums[id] += std::is_floating_point_v<Sum> ? weights[i] : 1;
        }
      });
    }
  });
}

}  // namespace

template <class Sum>
void histogram_of_values(Context& context, const Samples& samples, const Binning& binning, Sum* sums) {
  visit_bins(binning, samples.values.dtype, [&]<class Bins>(std::type_identity<Bins>) {
    tally_slices(context, samples, binning.bins, sums,
                 [&](const Task& task, Sum* table) { tally_values<Bins>(samples, binning, task, table); });
  });
}

template <class Sum>
void histogram_of_ids(Context& context, const Samples& samples, int bins, Sum* sums) {
  tally_slices(context, samples, bins, sums,
               [&](const Task& task, Sum* table) { tally_ids(samples, bins, task, table); });
}

template void histogram_of_values(Context&, const Samples&, const Binning&, int64_t*);
template void histogram_of_values(Context&, const Samples&, const Binning&, double*);
template void histogram_of_ids(Context&, const Samples&, int, int64_t*);
template void histogram_of_ids(Context&, const Samples&, int, double*);

}  // namespace gpuops::histogram
