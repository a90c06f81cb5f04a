#include <cub/device/device_run_length_encode.cuh>

#include "cub_call.cuh"

namespace peers {

void cub_run_lengths(Context& context, const int* input, int size, int* values, int* lengths, int* count) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRunLengthEncode::Encode(scratch, bytes, input, values, lengths, count, size, stream);
  });
}

}  // namespace peers
