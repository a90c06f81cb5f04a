// Prefix sums of ragged rows. Every warp gets as many elements, whatever the segments are.
#include "scan/pipelined.cuh"

namespace gpuops::scan {

void add_up_ragged_rows(Context& context, const Sums& sums) { add_up_pipelined<true>(context, sums); }

}  // namespace gpuops::scan
