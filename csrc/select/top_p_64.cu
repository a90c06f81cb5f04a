// Top-p with 64-bit words. Each width has a source of its own, so that the two compile side by side.
#include "select/top_p.cuh"

namespace gpuops::select {
template void keep_nucleus(Context&, const Input<uint64_t>&, const TopKTopP&);
}  // namespace gpuops::select
