// Brings a small array from the host to the device, as the arguments of kernels.
//
// A copy from ordinary host memory would wait for the stream, and a graph would replay it from an address
// that is long gone. Arguments need no wait, and a graph records their values.
#pragma once

#include <cstring>

#include "device/launch.cuh"

namespace gpuops {
namespace detail {

struct InlineBytes {
  uint8_t bytes[4000];
};

static __global__ void store_bytes_kernel(const __grid_constant__ InlineBytes source, int size,
                                          uint8_t* target) {
  for (int i = threadIdx.x; i < size; i += blockDim.x) target[i] = source.bytes[i];
}

}  // namespace detail

inline const uint8_t* upload(Context& context, const void* on_host, int64_t size) {
  uint8_t* on_device = context.scratch<uint8_t>(size);
  detail::InlineBytes part;
  for (int64_t done = 0; done < size; done += sizeof(part)) {
    const int bytes = min(size - done, sizeof(part));
    std::memcpy(part.bytes, static_cast<const uint8_t*>(on_host) + done, bytes);
    launch<detail::store_bytes_kernel>(context, {1, 256}, part, bytes, on_device + done);
  }
  return on_device;
}

}  // namespace gpuops
