// The GPU's prefix sums. The methods that take longest to compile are in sources of their own, *_sums.cu.
#include "scan/cuda/dispatch.cuh"
#include "scan/cuda/short_columns.cuh"
#include "scan/cuda/short_rows.cuh"
#include "scan/cuda/tiny_rows.cuh"

namespace gpuops::scan {

static void sum(Context& context, const Scan& scan) { scan_by_best_method(context, scan, Sums{}); }

GPUOPS_EXPORT(prefix_sums, sum);

}  // namespace gpuops::scan
