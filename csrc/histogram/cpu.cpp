// Histograms on the CPU.
//
// Samples go through in batches that stay in L1: converted, given their bins by a vectorised guess, and only
// then counted. Few rows are cut into slices, each with a table of its own, which are added in order.
#include <algorithm>
#include <vector>

#include "histogram/histogram.h"
#include "histogram/running.h"
#include "host/extremes.h"
#include "host/threads.h"

namespace gpuops::histogram {
namespace {

constexpr int kBatch = 512;
constexpr int kCountedTogether = 8;   // A cache line of the widest values.
constexpr int kShortRun = 32;         // Shorter ones would make batches that are all overhead.
constexpr int kInterleavedRows = 32;  // Read together, so that each cache line is fetched once.

template <class T, class Value>
void convert(const T* data, int64_t stride, int count, Value* values) {
  if (stride == 1) {
    for (int i = 0; i < count; ++i) values[i] = Value(data[i]);
  } else {
    for (int i = 0; i < count; ++i) values[i] = Value(data[i * stride]);
  }
}

// `size` samples of one row, from element `first` of a run on: along that run, or one from each run.
struct Batch {
  int64_t row;
  RowIndex row_index;
  int64_t run, first;
  int size;
  bool is_across_runs;

  int64_t step_in(const Operand& operand) const {
    return is_across_runs ? operand.run_stride : operand.stride;
  }

  int64_t offset_in(const Operand& operand) const {
    return operand.offset_of(row_index) + run * operand.run_stride + first * operand.stride;
  }

  // Not inlined, or the loops for every dtype would be compiled again for each caller, which takes minutes.
  template <class Value>
  __attribute__((noinline)) void read(const Operand& operand, Value* values) const {
    const int64_t offset = offset_in(operand);
    visit_dtype(operand.dtype, [&]<class T>(T) {
      with_best_isa(
          [&] { convert(static_cast<const T*>(operand.data) + offset, step_in(operand), size, values); });
    });
  }

  template <class Value>
  void replace_masked(const Operand& mask, Value* values, Value dropped) const {
    if (!mask.data) return;
    const uint8_t* keep = static_cast<const uint8_t*>(mask.data) + offset_in(mask);
    const int64_t step = step_in(mask);
    for (int i = 0, count = size; i < count; ++i) values[i] = keep[i * step] ? values[i] : dropped;
  }
};

// The same slice of a few rows.
struct Task {
  int64_t first_row, end_row, slice, begin, end;

  template <class Visit>
  void for_each_batch(const Samples& samples, Visit visit) const {
    const int64_t length = samples.run_length;
    const bool is_across_runs = length > 0 && length < kShortRun && length < samples.runs;
    // Across runs, a slice takes those that start in it.
    const int64_t start = is_across_runs ? round_up(begin, length) : begin;
    for (int64_t at = start; at < end;) {
      const int64_t run = at / length, first = at % length, batches = is_across_runs ? length : 1;
      const int size =
          min(is_across_runs ? ceil_div(end - at, length) : min(end - at, length - first), kBatch);
      for (int64_t row = first_row; row < end_row; ++row) {
        const RowIndex row_index = samples.locate(row);
        for (int64_t i = 0; i < batches; ++i)
          visit(Batch{row, row_index, run, first + i, size, is_across_runs});
      }
      at += size * batches;
    }
  }
};

class Schedule {
 public:
  Schedule(const Samples& samples, int bins)
      : samples_(samples),
        bins_(bins),
        group_(samples.are_rows_interleaved() ? min(samples.row_sizes[0], kInterleavedRows) : 1),
        groups_(ceil_div(samples.rows, group_)) {
    const int threads = threads_for(samples.rows * samples.per_row());
    // A further table must earn its clearing and adding, and huge ones are not multiplied.
    const int64_t affordable =
        min(samples.per_row() / bins, max((int64_t(1) << 22) / (samples.rows * bins), 2));
    slices = groups_ >= 4 * threads ? 1 : clamp<int64_t>(threads, 1, max(affordable, 1));
  }

  template <class Work>
  void run(Work work) const {
    const int64_t length = samples_.per_row();
    parallel_each(groups_ * slices, group_ * (length / slices + bins_), [&](int64_t index) {
      const int64_t slice = index / groups_, row = index % groups_ * group_;
      work(Task{row, min(row + group_, samples_.rows), slice, part_start(length, slices, slice),
                part_start(length, slices, slice + 1)});
    });
  }

  int64_t slices;

 private:
  const Samples& samples_;
  int64_t bins_, group_, groups_;
};

// Every loop but the last is vectorised.
template <class Edge>
void find_even_bins(const EvenBins<Edge> bins, const Edge* values, int size, int* found) {
  const auto find_by = [&](auto bin_of) {
    for (int i = 0; i < size; ++i) found[i] = bin_of(values[i]) | (bins.contains(values[i]) ? 0 : kNoBin);
  };
  if (bins.is_regular()) {
    int lowest = 0;
    for (int i = 0; i < size; ++i) lowest = min(lowest, found[i] = bins.guess(values[i]));
    if (lowest == bins.kNearEdge) find_by([&](Edge x) { return bins.branchless_regular_bin(x); });
  } else if (bins.is_refinable()) {
    find_by([&](Edge x) { return bins.refined_bin(x); });
  } else {
    for (int i = 0; i < size; ++i) found[i] = bins(values[i]);
  }
}

// Most edges are even, and a product finds the bin. The other values search side by side, with no branch.
void find_given_bins(const double* edges, int bins, const double* values, int size, int* found) {
  const double low = edges[0], high = edges[bins], scale = bins / (high - low);
  int missed[kBatch], misses = 0;
  for (int i = 0; i < size; ++i) {
    const double x = values[i], position = (x - low) * scale;
    const int guess = position > 0 ? int(min(position, bins - 1)) : 0;
    const bool is_inside = (x >= low) & (x <= high), is_right = (x >= edges[guess]) & (x < edges[guess + 1]);
    found[i] = !is_inside ? kNoBin : is_right ? guess : 0;
    missed[misses] = i, misses += is_inside & !is_right;
  }
  for (int left = bins; left > 1; left -= left / 2) {
    for (int k = 0; k < misses; ++k) {
      int& bin = found[missed[k]];
      bin += left / 2 & -int(values[missed[k]] >= edges[bin + left / 2]);
    }
  }
}

template <class Bins>
void find_bins(const Samples& samples, const Binning& binning, const Bins bins, const Batch& batch,
               int* found) {
  typename Bins::Value values[kBatch];
  const int size = batch.size;
  batch.read(samples.values, values);
  if constexpr (requires { Bins::kNearEdge; }) {
    find_even_bins(bins, values, size, found);
  } else if constexpr (std::is_same_v<Bins, GivenBins>) {
    find_given_bins(binning.edges_of<double>(batch.row), binning.bins, values, size, found);
  } else {
    for (int i = 0; i < size; ++i) found[i] = bins(values[i]);
  }
  if (samples.columns.data) {
    int64_t columns[kBatch];
    batch.read(samples.columns, columns);
    for (int i = 0; i < size; ++i) found[i] = binning.with_column(found[i], columns[i]);
  }
  batch.replace_masked(samples.mask, found, kNoBin);
}

template <class Bins, class Sum>
void tally_values(const Samples& samples, const Binning& binning, const Task& task, Sum* table) {
  std::vector<Bins> bins;
  for (int64_t row = task.first_row; row < task.end_row; ++row) bins.push_back(binning.of_row<Bins>(row));
  task.for_each_batch(samples, [&](const Batch& batch) {
    int found[kBatch];
    Sum weights[kBatch], dropped = 0;
    find_bins(samples, binning, bins[batch.row - task.first_row], batch, found);
    if constexpr (std::is_floating_point_v<Sum>) batch.read(samples.weights, weights);
    Sum* sums = table + batch.row * binning.bins;
    const auto add = [&](int i) {
      *(found[i] == kNoBin ? &dropped : sums + found[i]) += std::is_floating_point_v<Sum> ? weights[i] : 1;
    };
    // Counting leaves the memory idle, so it fetches the next batch meanwhile.
    const Operand& values = samples.values;
    const int width = width_of(values.dtype), size = batch.size;
    const int64_t step = batch.step_in(values) * width;
    const uintptr_t next = uintptr_t(values.data) + batch.offset_in(values) * width + size * step;
    int i = 0;
    for (; i + kCountedTogether <= size; i += kCountedTogether) {
      __builtin_prefetch(reinterpret_cast<const void*>(next + i * step));
      for (int k = 0; k < kCountedTogether; ++k) add(i + k);
    }
    for (; i < size; ++i) add(i);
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

// Runs `tally(task, table)` over all the samples, and leaves the sum of the slices' tables in `sums`.
template <class Sum, class Tally>
void tally_slices(Context& context, const Samples& samples, int bins, Sum* sums, Tally tally) {
  const Schedule schedule(samples, bins);
  const int64_t size = samples.rows * bins;
  Sum* further = schedule.slices > 1 ? context.scratch<Sum>((schedule.slices - 1) * size) : nullptr;
  schedule.run([&](const Task& task) {
    Sum* table = task.slice == 0 ? sums : further + (task.slice - 1) * size;
    std::fill(table + task.first_row * bins, table + task.end_row * bins, 0);
    tally(task, table);
  });
  for (int64_t slice = 1; slice < schedule.slices; ++slice) {
    const Sum* table = further + (slice - 1) * size;
    parallel_each(size, 1, [=](int64_t i) { sums[i] += table[i]; });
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

void grow_grids(Context&, const Update& update) {
  for (int64_t row = 0; row < update.rows; ++row) update.grow(row);
}

void add_old_counts(Context&, const Update& update) {
  parallel_each(update.rows, update.bins, [&](int64_t row) {
    for (int bin = 0; bin < update.bins; ++bin) {
      // Unsigned, so that no count that the caller made up can overflow.
      const uint64_t count = update.old_counts[row * update.bins + bin];
      if (int64_t* heir = count ? update.heir_of(row, bin) : nullptr) *heir += count;
    }
  });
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
