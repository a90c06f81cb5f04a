// The steps of a running histogram on the CPU, apart from the counting into even bins.
#include "histogram/cpu_counting.h"
#include "histogram/running.h"
#include "histogram/sketch.h"
#include "histogram/turn.h"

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

void count_buckets(Context& context, const Samples& samples, const SketchPass& pass) {
  visit_flag(has_float_edges(samples.values.dtype), [&](auto is_narrow) {
    const auto tally = [&](const Task& task, int64_t* table) {
      tally_buckets<std::conditional_t<is_narrow, float, double>>(samples, pass, task, table);
    };
    tally_slices(context, samples, pass.slots, pass.counts, tally, /*adds_on=*/true);
  });
}

const SharedExtremes* count_buckets_and_find_extremes(Context& context, const Samples& samples,
                                                      const SketchPass& pass) {
  count_buckets(context, samples, pass);
  return find_extremes(context, samples);
}

void assign_pages(Context&, const Sketch& sketch) {
  parallel_each(sketch.rows, kOctaves, [&](int64_t row) { sketch.assign_pages(row); });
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

void store_update(Context&, const Update& update, int64_t* counts, Grid* grids) {
  parallel_each(update.rows, update.bins, [&](int64_t row) {
    std::copy_n(update.counts + row * update.bins, update.bins, counts + row * update.bins);
    grids[row] = update.grids[row];
  });
}

// The work is done when the call returns, so the mutex is enough.
void await_last_turn(Context&, int) {}
void mark_end_of_turn(Context&, int) {}

}  // namespace gpuops::histogram
