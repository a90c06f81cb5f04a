// The probe of the GPU's scans with other operators.
#include "scan/cuda/kernels.cuh"
#include "scan_operators.h"

namespace probes {
namespace {

PROBE(other_scan) { scan_with_other_operator(context, a, scan::scan_by_best_method<OtherScans>); }

}  // namespace
}  // namespace probes
