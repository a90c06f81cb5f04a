#include "sort/sample_sort.cuh"

namespace gpuops::sort {

template bool sort_rows_as_buckets<uint32_t>(Context&, const Keys&, const Payload&);
template SampleSortCost cost_of_sample_sort<uint32_t>(const Keys&, const Payload&);
template void sample_sort<uint32_t>(Context&, const Keys&, const Payload&, void*, Verdict*);
template bool sort_segments_as_buckets<uint32_t>(Context&, const Keys&, const SegmentList&, const Payload&);

}  // namespace gpuops::sort
