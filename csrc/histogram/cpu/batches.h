// How the CPU reads samples of any layout: threads take tasks, and a task is read in batches that stay in L1.
#pragma once

#include <algorithm>

#include "histogram/api.h"
#include "host/threads.h"

namespace gpuops::histogram {

constexpr int kBatch = 512;
constexpr int kShortRun = 32;         // Shorter runs would make batches that are all overhead.
constexpr int kInterleavedRows = 32;  // These are read together, to fetch each cache line once.

// A batch is `size` samples of one row, from element `first` of a run on. It goes along that run, or if runs
// are short, takes one sample from each.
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

  // Converts the batch's elements of an operand to float, double or int64_t.
  template <class Value>
  void read(const Operand& operand, Value* values) const;

  template <class Value>
  void replace_masked(const Operand& mask, Value* values, Value dropped) const {
    if (!mask.data) return;
    const uint8_t* keep = static_cast<const uint8_t*>(mask.data) + offset_in(mask);
    const int64_t step = step_in(mask);
    for (int i = 0, count = size; i < count; ++i) values[i] = keep[i * step] ? values[i] : dropped;
  }
};

// A task is the same slice of a few rows.
struct Task {
  int64_t first_row, end_row, slice, begin, end;

  template <class Visit>
  void for_each_batch(const Samples& samples, Visit visit) const {
    const int64_t length = samples.run_length;
    const bool is_across_runs = length > 0 && length < kShortRun && length < samples.runs;
    // When batches go across runs, a slice takes the runs that start in it.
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

// Divides the samples into tasks. If there are too few rows for the threads, each row is cut into slices,
// and each slice counts into a table of its own.
class Schedule {
 public:
  Schedule(const Samples& samples, int bins)
      : samples_(samples),
        bins_(bins),
        group_(samples.are_rows_interleaved() ? min(samples.row_sizes[0], kInterleavedRows) : 1),
        groups_(ceil_div(samples.rows, group_)) {
    const int threads = threads_for(samples.rows * samples.per_row());
    // Each further table must be cleared and added, so it needs a sample for each bin. Huge tables get two
    // copies at most.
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

// Runs `tally(task, table)` over all the samples, and leaves the sum of the slices' tables in `sums`. With
// `accumulates`, the sums also keep what they held.
template <class Sum, class Tally>
void tally_slices(Context& context, const Samples& samples, int bins, Sum* sums, Tally tally,
                  bool accumulates = false) {
  const Schedule schedule(samples, bins);
  const int64_t size = samples.rows * bins, stride = unshared_stride<Sum>(size);
  Sum* further = schedule.slices > 1 ? context.scratch<Sum>((schedule.slices - 1) * stride) : nullptr;
  schedule.run([&](const Task& task) {
    Sum* table = task.slice == 0 ? sums : further + (task.slice - 1) * stride;
    if (task.slice > 0 || !accumulates)
      std::fill(table + task.first_row * bins, table + task.end_row * bins, 0);
    tally(task, table);
  });
  for (int64_t slice = 1; slice < schedule.slices; ++slice) {
    const Sum* table = further + (slice - 1) * stride;
    parallel_each(size, 1, [=](int64_t i) { sums[i] += table[i]; });
  }
}

}  // namespace gpuops::histogram
