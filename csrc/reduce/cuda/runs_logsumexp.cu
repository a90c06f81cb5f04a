// The segmented reduction for logsumexp and softmax. Each reducer has a file, so that they compile side by
// side.
#include "reduce/cuda/runs.cuh"

namespace gpuops::reduce {

template void reduce_runs<LogSumExp<float>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<LogSumExp<double>>(Context&, const Reduction&, const Arrangements&, Partials,
                                             bool*);

}  // namespace gpuops::reduce
