// The segmented reduction for products. Each reducer has a file, so that they compile side by side.
#include "reduce/cuda/runs.cuh"

namespace gpuops::reduce {

template void reduce_runs<Product<float>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<Product<double>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);
template void reduce_runs<Product<int64_t>>(Context&, const Reduction&, const Arrangements&, Partials, bool*);

}  // namespace gpuops::reduce
