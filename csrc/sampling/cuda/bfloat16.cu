// The kernel for logits of bfloat16.
#include "sampling/cuda/kernel.cuh"

namespace gpuops::sampling {
template void run_on_gpu<BFloat16>(Context&, const Task&);
}
