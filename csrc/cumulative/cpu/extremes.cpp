// The CPU's running minima and maxima, and its entry for all prefix scans.
#include "cumulative/extremes.h"

#include "cumulative/kinds.h"
#include "scan/cpu/dispatch.h"

namespace gpuops::cumulative {

void scan_extremes(Context& context, const Scan& scan, bool is_min) {
  scan::scan_by_best_method(context, scan, Extremes{is_min});
}

GPUOPS_EXPORT(prefix_scans, scan_with);

}  // namespace gpuops::cumulative
