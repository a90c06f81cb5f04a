// The two steps of `write_runs` on a GPU, which dispatch.cu puts together.
#pragma once

#include "unique/steps.h"

namespace gpuops::unique {

// runs.cu. It scatters the inverse directly.
void write_marked_runs(Context&, Needed, const SortedKeys&, const Marks&, const Results&);

// inverse_by_windows.cu. The order must be int32, and the sorted keys are overwritten.
void invert_by_windows(Context&, Needed, const SortedKeys&, const Marks&, int64_t* inverse);

}  // namespace gpuops::unique
