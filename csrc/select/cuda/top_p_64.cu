// Top-p with 64-bit words. Each width has a source of its own, so that the two compile side by side.
#include "select/cuda/top_p.cuh"

namespace gpuops::select {
template struct TopP<uint64_t>;
}  // namespace gpuops::select
