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

// Writes each group that has entries, of which there is at least one. It sets that group's flag in
// `are_written`, unless that is null.
template <class Reducer>
void reduce_runs(Context&, const Reduction&, const Arrangements&, bool* are_written);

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
