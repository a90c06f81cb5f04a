// The kernel for logits of float16.
#include "sampling/cuda/kernel.cuh"

namespace gpuops::sampling {
template void run_on_gpu<Float16>(Context&, const Task&);
}
