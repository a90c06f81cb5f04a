#include <cub/device/device_histogram.cuh>

#include "cub_call.cuh"

namespace peers {

void cub_histogram(Context& context, const uint8_t* samples, int size, int* counts) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, samples, counts, 257, 0, 256, size, stream);
  });
}

void cub_histogram(Context& context, const float* samples, int size, int bins, float low, float high,
                   int* counts) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, samples, counts, bins + 1, low, high, size,
                                               stream);
  });
}

void cub_rgb_histogram(Context& context, const uint8_t* samples, int pixels, int* counts) {
#if CUB_VERSION >= 300000
  cuda::std::array<int*, 3> channels{counts, counts + 256, counts + 512};
  cuda::std::array<int, 3> edges{257, 257, 257}, low{0, 0, 0}, high{256, 256, 256};
#else
  int* channels[]{counts, counts + 256, counts + 512};
  int edges[]{257, 257, 257}, low[]{0, 0, 0}, high[]{256, 256, 256};
#endif
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceHistogram::MultiHistogramEven<3, 3>(scratch, bytes, samples, channels, edges, low, high,
                                                          pixels, stream);
  });
}

}  // namespace peers
