// Counts in tiles, by the kernel of tiled.cuh.
#include "histogram/cuda/methods.cuh"
#include "histogram/cuda/tiled.cuh"

namespace gpuops::histogram {

void count_in_tiles(Context& context, const Samples& samples, const Binning& binning, const TilePlan& plan,
                    int64_t* counts) {
  launch_tiles(context, samples, binning, plan, plan.shared_bytes(), {}, counts);
}

}  // namespace gpuops::histogram
