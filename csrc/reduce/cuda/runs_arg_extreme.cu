// The segmented reduction for extremes with positions. Each reducer has a file, so that they compile side by
// side.
#include "reduce/cuda/runs.cuh"

namespace gpuops::reduce {

template void reduce_runs<ArgExtreme<float>>(Context&, const Reduction&, const Arrangements&, Partials,
                                             bool*);
template void reduce_runs<ArgExtreme<double>>(Context&, const Reduction&, const Arrangements&, Partials,
                                              bool*);
template void reduce_runs<ArgExtreme<int64_t>>(Context&, const Reduction&, const Arrangements&, Partials,
                                               bool*);

}  // namespace gpuops::reduce
