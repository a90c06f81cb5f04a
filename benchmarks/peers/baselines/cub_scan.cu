#include <cub/device/device_scan.cuh>

#include "cub_call.cuh"

namespace peers {

template <class T>
void cub_inclusive_sum(Context& context, const T* input, int size, T* output) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, input, output, size, stream);
  });
}

template void cub_inclusive_sum(Context&, const int*, int, int*);
template void cub_inclusive_sum(Context&, const float*, int, float*);

}  // namespace peers
