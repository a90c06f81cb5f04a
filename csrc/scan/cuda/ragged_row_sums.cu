// Compiles the prefix sums of ragged rows.
#include "scan/cuda/long_rows.cuh"

namespace gpuops::scan {

template void scan_long_rows<Sums, true>(Context&, const Scan&, const Sums&);

}  // namespace gpuops::scan
