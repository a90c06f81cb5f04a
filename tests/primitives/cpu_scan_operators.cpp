// The probe of the CPU's scans with other operators.
#include "scan/cpu/dispatch.h"
#include "scan_operators.h"

namespace probes {
namespace {

PROBE(other_scan) { scan_with_other_operator(context, a, scan::scan_by_best_method<OtherScans>); }

}  // namespace
}  // namespace probes
