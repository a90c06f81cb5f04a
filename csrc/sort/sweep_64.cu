#include "sort/sweep.cuh"

namespace gpuops::sort {

template void sort_in_sweeps<uint64_t>(Context&, const Keys&, const Payload&);

}  // namespace gpuops::sort
