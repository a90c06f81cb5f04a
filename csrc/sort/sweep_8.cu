#include "sort/sweep.cuh"

namespace gpuops::sort {

template void sort_in_sweeps<uint8_t>(Context&, const Keys&, const Payload&);

}  // namespace gpuops::sort
