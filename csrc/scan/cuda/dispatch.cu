// The GPU's prefix sums. The methods that take longest to compile are in sources of their own, *_sums.cu.
#include "scan/cuda/dispatch.cuh"
#include "scan/cuda/short_columns.cuh"
#include "scan/cuda/short_rows.cuh"
#include "scan/cuda/tiny_rows.cuh"

namespace gpuops::scan {

GPUOPS_EXPORT(prefix_sums, scan_by_best_method<Sums>);

}  // namespace gpuops::scan
