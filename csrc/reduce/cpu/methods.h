// The CPU's methods, among which dispatch.cpp chooses. Each gives the same bits with any number of threads.
#pragma once

#include "reduce/keys.h"
#include "reduce/results.h"

namespace gpuops::reduce {

// The CPU combines all floats in float64, so that a long group needs no tree of partial sums.
template <class F>
void visit_cpu_reducer(const Reduction& job, F&& f) {
  is_float(job.output.dtype) ? visit_reducer<double>(job, f) : visit_reducer<int64_t>(job, f);
}

// The groups have ids.
void reduce_in_tables(Context&, const Reduction&);

// The groups have ids. The second function adds to what the output holds.
bool can_sum_sparsely(const Reduction&);
void sum_sparsely(Context&, const Reduction&);

// Gives every group the fill, if the job has one.
void fill_groups(const Reduction&);

// Writes each group that has entries.
void reduce_runs(Context&, const Reduction&, const Arrangement&);

}  // namespace gpuops::reduce
