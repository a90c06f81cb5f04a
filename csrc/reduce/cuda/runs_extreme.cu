// The segmented reduction for minima and maxima. Each reducer has a file, so that they compile side by side.
#include "reduce/cuda/runs.cuh"

namespace gpuops::reduce {

template void reduce_runs<Extreme<float>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<Extreme<double>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<Extreme<int64_t>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);

}  // namespace gpuops::reduce
