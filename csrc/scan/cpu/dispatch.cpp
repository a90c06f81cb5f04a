// The CPU's prefix sums.
#include "scan/cpu/dispatch.h"

namespace gpuops::scan {

static void sum(Context& context, const Scan& scan) { scan_by_best_method(context, scan, Sums{}); }

GPUOPS_EXPORT(prefix_sums, sum);

}  // namespace gpuops::scan
