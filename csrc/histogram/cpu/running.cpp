// The steps of a running histogram on the CPU, apart from the counting into even bins.
#include "histogram/running.h"
#include "histogram/cpu/counting.h"

namespace gpuops::histogram {
namespace {

template <class Float>
void tally_buckets(const Samples& samples, const SketchPass& pass, const Task& task, int64_t* table) {
  BatchCounter counters[kInterleavedRows];
  task.for_each_batch(samples, [&](const Batch& batch) {
    Float values[kBatch];
    int found[kBatch];
    batch.read(samples.values, values);
    const int size = batch.size;
    const int64_t row = batch.row;
    // As one loop, these steps would have too many branches to be vectorised.
    for (int i = 0; i < size; ++i) found[i] = code_of(values[i]);
    for (int i = 0; i < size; ++i) found[i] = bucket_of_code(found[i]);
    const SketchPass own = pass;  // The stores to `found` cannot change a copy.
    for (int i = 0; i < size; ++i) found[i] = own.slot_of(row, found[i]);
    counters[row - task.first_row].count(samples, batch, found, table + row * pass.slots, pass.slots);
  });
}

}  // namespace

const SharedExtremes* count_buckets(Context& context, const Samples& samples, const SketchPass& pass,
                                    bool wants_extremes) {
  visit_flag(has_float_edges(samples.values.dtype), [&](auto is_narrow) {
    const auto tally = [&](const Task& task, int64_t* table) {
      tally_buckets<std::conditional_t<is_narrow, float, double>>(samples, pass, task, table);
    };
    tally_slices(context, samples, pass.slots, pass.counts, tally, /*accumulates=*/true);
  });
  return wants_extremes ? find_sample_extremes(context, samples) : nullptr;
}

void assign_pages(Context&, const Sketch& sketch) {
  parallel_each(sketch.rows, kOctaves, [&](int64_t row) { sketch.assign_pages(row); });
}

void grow_grids(Context&, const RunningUpdate& update) {
  for (int64_t row = 0; row < update.rows; ++row) update.grow(row);
}

void add_old_counts(Context&, const RunningUpdate& update) {
  const int bins = update.bins();
  parallel_each(update.rows, bins, [&](int64_t row) {
    for (int bin = 0; bin < bins; ++bin) {
      // The sum is unsigned, so that no count that the caller made up can overflow.
      const uint64_t old = update.before.counts[row * bins + bin];
      if (int64_t* counter = old ? update.new_counter_of(row, bin) : nullptr) *counter += old;
    }
  });
}

void store_update(Context&, const RunningUpdate& update) {
  const int bins = update.bins();
  parallel_each(update.rows, bins, [&](int64_t row) {
    std::copy_n(update.after.counts + row * bins, bins, update.before.counts + row * bins);
    update.before.grids[row] = update.after.grids[row];
  });
}

// The work is done when the call returns, so the mutex is enough.
void await_last_update(Context&, int) {}
void mark_end_of_update(Context&, int) {}

}  // namespace gpuops::histogram
