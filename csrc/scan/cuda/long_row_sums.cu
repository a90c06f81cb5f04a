// Compiles the prefix sums of long rows.
#include "scan/cuda/long_rows.cuh"

namespace gpuops::scan {

template void scan_long_rows<Sums, false>(Context&, const Scan&, const Sums&);

}  // namespace gpuops::scan
