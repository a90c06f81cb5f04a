#include <cub/device/device_scan.cuh>

#include "classic.h"
#include "device/launch.cuh"

namespace classic {

void inclusive_sum(Context& context, int* values, int size) {
  const auto stream = static_cast<cudaStream_t>(context.stream);
  size_t bytes = 0;
  gpuops::check_cuda(cub::DeviceScan::InclusiveSum(nullptr, bytes, values, values, size, stream));
  void* scratch = context.scratch<char>(bytes);
  gpuops::check_cuda(cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, size, stream));
}

}  // namespace classic
