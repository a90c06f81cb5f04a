// The CPU's compaction. compact/dispatch.h has its choices of method, which it shares with the GPU.
#include "compact/dispatch.h"

#include "compact/cpu/compact_if.h"

namespace gpuops::compact {

GPUOPS_EXPORT(count_nonzero, count_as_mask);
GPUOPS_EXPORT(gather_rows, gather_by_best_method);
GPUOPS_EXPORT(list_coordinates, list_by_best_method);
GPUOPS_EXPORT(list_by_dimension, list_transposed);
GPUOPS_EXPORT(keep_if, keep_by_groups);
GPUOPS_EXPORT(sum_counts, find_count_offsets);
GPUOPS_EXPORT(expand, write_expansion);

}  // namespace gpuops::compact
