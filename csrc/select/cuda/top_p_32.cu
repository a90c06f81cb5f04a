// Top-p with 32-bit words. Each width has a source of its own, so that the two compile side by side.
#include "select/cuda/top_p.cuh"

namespace gpuops::select {
template struct TopP<uint32_t>;
}  // namespace gpuops::select
