// The probe of the GPU's scans with other operators.
#include "scan/cuda/columns.cuh"
#include "scan/cuda/long_rows.cuh"
#include "scan/cuda/short_columns.cuh"
#include "scan/cuda/short_rows.cuh"
#include "scan/cuda/tiny_rows.cuh"
#include "scan_operators.h"

namespace probes {
namespace {

PROBE(other_scan) { scan_with_other_operator(context, a, scan::scan_by_best_method<OtherScans>); }

}  // namespace
}  // namespace probes
