#include <cub/device/device_select.cuh>

#include "cub_call.cuh"

namespace peers {

template <class T>
struct Below {
  T limit;

  __device__ bool operator()(T value) const { return value < limit; }
};

template <class T>
void cub_select_below(Context& context, const T* input, int size, T limit, T* output, int* count) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceSelect::If(scratch, bytes, input, output, count, size, Below<T>{limit}, stream);
  });
}

template void cub_select_below(Context&, const uint8_t*, int, uint8_t, uint8_t*, int*);
template void cub_select_below(Context&, const int*, int, int, int*, int*);

}  // namespace peers
