// The CPU's prefix sums.
#include "scan/cpu/dispatch.h"

namespace gpuops::scan {

GPUOPS_EXPORT(prefix_sums, scan_by_best_method<Sums>);

}  // namespace gpuops::scan
