#include "sort/long_rows.cuh"

namespace gpuops::sort {

template void sort_long_rows<uint32_t>(Context&, const Keys&, const SegmentList*, const Payload&);

}  // namespace gpuops::sort
