// The CUDA methods, among which dispatch.cu chooses.
#pragma once

#include "reduce/keys.h"
#include "reduce/results.h"

namespace gpuops::reduce {

// The order in which the segmented reduction reads its entries. Only the device knows whether the ids were
// sorted to begin with, so it gets both orders and a flag.
struct Arrangements {
  Arrangement given, sorted{};
  const int32_t* needs_sort = nullptr;  // If this is null, `given` applies.

  GPUOPS_HD const Arrangement& chosen() const { return needs_sort && *needs_sort ? sorted : given; }
};

// The groups have ids, and there is at least one entry. With `checks_order`, sorted ids skip the sort.
Arrangements arrange_by_key(Context&, const Reduction&, bool carries_rows, bool checks_order);

// The entries that one level of the segmented reduction leaves for the next: two for each tile.
struct Partials {
  int64_t entries = 0;
  uint32_t* keys = nullptr;
  int64_t* counts = nullptr;  // The number of the job's entries that each stands for.
  void* states = nullptr;     // A row of States for each.

  template <class State>
  static Partials make(Context& context, int64_t entries, int64_t width) {
    return {entries, context.scratch<uint32_t>(entries), context.scratch<int64_t>(entries),
            context.scratch<State>(entries * width)};
  }
};

// Writes each group that has entries, of which there is at least one. It sets that group's flag in
// `are_written`, unless that is null. If there are partials, the first level has been done already.
template <class Reducer>
void reduce_runs(Context&, const Reduction&, const Arrangements&, Partials, bool* are_written);

// Does that first level for ragged groups of contiguous float32 numbers, whose State is one float.
Partials reduce_long_segments(Context&, const Reduction&, bool* are_written);

// These write the output's fill, and -1 for positions.
void fill_all_groups(Context&, const Reduction&);
void fill_empty_groups(Context&, const Reduction&, const bool* are_written);

// A grid must have a thread for each column.
constexpr int64_t kWidestAtomicRow = 1 << 14;

// These take a plain sum by ids. The first adds straight into an output of float32, float64 or 64-bit
// integers. The second adds into float64 or int64 scratch, and then rounds that into any output.
void add_into_output(Context&, const Reduction&);
void add_into_totals(Context&, const Reduction&);

}  // namespace gpuops::reduce
