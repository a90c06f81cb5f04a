// The kernel for logits of float32.
#include "sampling/cuda/kernel.cuh"

namespace gpuops::sampling {
template void run_on_gpu<float>(Context&, const Task&);
}
