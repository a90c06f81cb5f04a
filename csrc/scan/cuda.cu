// Chooses how the GPU adds up.
#include "scan/strategies.cuh"

namespace gpuops::scan {

void add_up(Context& context, const Sums& sums) {
  if (sums.inner > 1) return add_up_columns(context, sums);
  const bool are_many = sums.outer >= current_device().multiprocessors * tuning::kRowsToFillMultiprocessor;
  const bool are_short =
      sums.length <= tuning::kLongestShortRow ||
      (are_many && sums.length * width_of(sums.input_dtype) < tuning::kLeastPipelineRowBytes);
  are_short ? add_up_short_rows(context, sums) : add_up_long_rows(context, sums);
}

}  // namespace gpuops::scan
