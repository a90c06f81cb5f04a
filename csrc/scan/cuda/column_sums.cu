// Compiles the prefix sums of columns.
#include "scan/cuda/columns.cuh"

namespace gpuops::scan {

template void scan_columns<Sums>(Context&, const Scan&, const Sums&);

}  // namespace gpuops::scan
