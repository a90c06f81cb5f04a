// Prefix sums of long rows.
#include "scan/pipelined.cuh"

namespace gpuops::scan {

void add_up_long_rows(Context& context, const Sums& sums) { add_up_pipelined<false>(context, sums); }

}  // namespace gpuops::scan
