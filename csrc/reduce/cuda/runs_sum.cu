// The segmented reduction for sums and means. Each reducer has a file, so that they compile side by side.
#include "reduce/cuda/runs.cuh"

namespace gpuops::reduce {

template void reduce_runs<Sum<float>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<Sum<double>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<Sum<int64_t>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);

}  // namespace gpuops::reduce
