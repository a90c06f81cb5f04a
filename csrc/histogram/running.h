// The steps that update a running histogram, and their order. The CPU and the CUDA code each define the
// steps.
//
// An update finds the extremes of the new samples, and grows each row's grid to hold them. It counts the
// samples into the new grid, and then adds each old count to the new bin that contains its old one.
#pragma once

#include <mutex>

#include "core/hash.h"
#include "histogram/api.h"

namespace gpuops::histogram {

struct RunningUpdate {
  int64_t rows;
  bool has_float_edges;
  RunningState before, after;
  Range* ranges;  // Scratch for those of the new grids.
  const SharedExtremes* seen = nullptr;

  RunningUpdate(Context& context, const Samples& samples, RunningState before, RunningState after)
      : rows(samples.rows),
        has_float_edges(gpuops::has_float_edges(samples.values.dtype)),
        before(before),
        after(after),
        ranges(context.scratch<Range>(samples.rows)) {}

  GPUOPS_HD int bins() const { return before.bins; }

  GPUOPS_HD void grow(int64_t row) const {
    const Grid& old = before.grids[row];
    after.grids[row] =
        has_float_edges ? old.grown<float>(seen[row], bins()) : old.grown<double>(seen[row], bins());
    ranges[row] = after.grids[row].range(bins());
  }

  // Returns the counter that takes over the count of an old bin, or null.
  GPUOPS_HD int64_t* new_counter_of(int64_t row, int old_bin) const {
    const int bin = after.grids[row].bin_for(before.grids[row], old_bin, bins());
    return bin == kNoBin ? nullptr : after.counts + row * bins() + bin;
  }
};

// These two are the functions behind the entries `count` and `find_extremes`.
void count_samples(Context&, const Samples&, const Binning&, int64_t* counts);
const SharedExtremes* find_sample_extremes(Context&, const Samples&);

void grow_grids(Context&, const RunningUpdate&);
void add_old_counts(Context&, const RunningUpdate&);
// Copies the state `after` over the state `before`.
void store_update(Context&, const RunningUpdate&);

// Adds to the counts of the pass. Returns the extremes of the rows if they are wanted, since one read may
// find both.
const SharedExtremes* count_buckets(Context&, const Samples&, const SketchPass&, bool wants_extremes);
void assign_pages(Context&, const Sketch&);

// Updates of one state must not overlap. States are hashed to queues by their address, and each queue has a
// mutex for the host and an event for each GPU. Two states that share a queue lose only some overlap.
constexpr int kQueues = 256;
inline std::mutex mutexes_of_queues[kQueues];

// The call's stream waits for the queue's last update, and later marks the end of its own. The host never
// waits for the device. A captured call does neither, since whoever replays the graph chooses its order.
void await_last_update(Context&, int queue);
void mark_end_of_update(Context&, int queue);

inline void count_into_new_grids(Context& context, const Samples& samples, const RunningUpdate& update) {
  grow_grids(context, update);
  const Binning binning{.rule = Binning::Rule::kEven, .bins = update.bins(), .ranges = update.ranges};
  if (samples.per_row() > 0) count_samples(context, samples, binning, update.after.counts);
  add_old_counts(context, update);
}

// Adds the samples to the sketch, and returns their extremes.
inline const SharedExtremes* update_sketch(Context& context, const Samples& samples, const Sketch& sketch) {
  const int slots = sketch.page_count * kPageSize;
  if (slots == kBuckets) return count_buckets(context, samples, {sketch.pages, slots}, true);
  const SketchPass by_octave{.counts = sketch.octave_counts, .slots = kOctaves, .is_by_octave = true};
  const SketchPass by_page{.counts = sketch.pages, .slots = slots, .page_numbers = sketch.page_numbers};
  const SharedExtremes* seen = count_buckets(context, samples, by_octave, true);
  assign_pages(context, sketch);
  count_buckets(context, samples, by_page, false);
  return seen;
}

inline void update_into_new_state(Context& context, const Samples& samples, const RunningState& before,
                                  const RunningState& after) {
  RunningUpdate update(context, samples, before, after);
  update.seen = find_sample_extremes(context, samples);
  count_into_new_grids(context, samples, update);
}

inline void update_in_place(Context& context, const Samples& samples, const RunningState& state,
                            const Sketch& sketch) {
  // The memory comes first, so that running out of it leaves the histogram as it was.
  const RunningState next{state.bins, context.scratch<int64_t>(samples.rows * state.bins),
                          context.scratch<Grid>(samples.rows)};
  RunningUpdate update(context, samples, state, next);

  const int queue = hash(uint64_t(uintptr_t(state.counts))) % kQueues;
  const std::lock_guard lock(mutexes_of_queues[queue]);
  await_last_update(context, queue);
  update.seen = update_sketch(context, samples, sketch);
  count_into_new_grids(context, samples, update);
  store_update(context, update);
  mark_end_of_update(context, queue);
}

}  // namespace gpuops::histogram
