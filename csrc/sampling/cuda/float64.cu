// The kernel for logits of float64.
#include "sampling/cuda/kernel.cuh"

namespace gpuops::sampling {
template void run_on_gpu<double>(Context&, const Task&);
}
