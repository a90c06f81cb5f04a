// Histograms on the CPU.
//
// Samples go through in batches that stay in L1: converted, given their bins by a vectorised guess, and only
// then counted. Few rows are cut into slices, each with a table of its own, which are added in order.
#include <algorithm>
#include <vector>

#include "histogram/cpu_batches.h"
#include "histogram/cpu_bins.h"
#include "histogram/cpu_counting.h"
#include "host/extremes.h"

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

// An id is its own bin, so one loop does all.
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

// Neighbouring pixels are often equal. Four tables keep each increment from waiting for the one before.
void tally_bytes(const Samples& samples, const Binning& binning, const Task& task, int64_t* table) {
  constexpr int kWays = 4, kPitch = 256 + 8;  // Padded, or the four would alias at 4 KiB.
  std::vector<int64_t> tables((task.end_row - task.first_row) * kWays * kPitch);
  task.for_each_batch(samples, [&](const Batch& batch) {
    int64_t* counts = &tables[(batch.row - task.first_row) * kWays * kPitch];
    const uint8_t* bytes = static_cast<const uint8_t*>(samples.values.data) + batch.offset_in(samples.values);
    const int64_t stride = batch.step_in(samples.values);
    int left = batch.size;
    for (; left >= kWays; left -= kWays, bytes += kWays * stride) {
      for (int way = 0; way < kWays; ++way) ++counts[way * kPitch + bytes[way * stride]];
    }
    for (int i = 0; i < left; ++i) ++counts[bytes[i * stride]];
  });
  for (int64_t row = task.first_row; row < task.end_row; ++row) {
    const int64_t* counts = &tables[(row - task.first_row) * kWays * kPitch];
    for (int byte = 0; byte < 256; ++byte) {
      const int bin = binning.of_byte(row, samples.values.dtype, byte);
      for (int way = 0; bin != kNoBin && way < kWays; ++way)
        table[row * binning.bins + bin] += counts[way * kPitch + byte];
    }
  }
}

template <class Sum>
void tally_all_values(Context& context, const Samples& samples, const Binning& binning, Sum* sums) {
  if (binning.rule == Binning::Rule::kIds && samples.values.dtype != DType::kBool && !samples.mask.data &&
      !samples.columns.data) {
    return tally_slices(context, samples, binning.bins, sums,
                        [&](const Task& task, Sum* table) { tally_ids(samples, binning.bins, task, table); });
  }
  visit_bins(binning, samples.values.dtype, [&]<class Bins>(std::type_identity<Bins>) {
    tally_slices(context, samples, binning.bins, sums,
                 [&](const Task& task, Sum* table) { tally_values<Bins>(samples, binning, task, table); });
  });
}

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

}  // namespace

const SharedExtremes* find_extremes(Context& context, const Samples& samples) {
  SharedExtremes* found = context.scratch<SharedExtremes>(samples.rows);
  (has_float_edges(samples.values.dtype) ? find_extremes_as<float> : find_extremes_as<double>)(samples,
                                                                                               found);
  return found;
}

void write_ranges(Context&, int64_t rows, const HeldBounds& bounds, Range* ranges) {
  for (int64_t row = 0; row < rows; ++row) ranges[row] = bounds.of_row(row);
}

void count(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const bool is_plain = !samples.mask.data && !samples.columns.data;
  if (is_plain && width_of(samples.values.dtype) == 1 &&
      prefers("histogram.bytes", samples.per_row() >= 1024)) {
    tally_slices(context, samples, binning.bins, counts,
                 [&](const Task& task, int64_t* table) { tally_bytes(samples, binning, task, table); });
  } else {
    settle_for("histogram.values");
    tally_all_values(context, samples, binning, counts);
  }
}

void sum_weights(Context& context, const Samples& samples, const Binning& binning, bool, double* sums) {
  tally_all_values(context, samples, binning, sums);
}

template <class Edge>
void write_edges(Context&, int64_t rows, const Binning& binning, Edge* edges) {
  parallel_each(rows, binning.bins, [&](int64_t row) {
    const auto bins = binning.of_row<EvenBins<Edge>>(row);
    for (int i = 0; i <= binning.bins; ++i) edges[row * (binning.bins + 1) + i] = bins.edge(i);
  });
}

template void write_edges(Context&, int64_t, const Binning&, float*);
template void write_edges(Context&, int64_t, const Binning&, double*);

}  // namespace gpuops::histogram
