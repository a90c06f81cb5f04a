// Tells whether a call involves floats that torch's kernels treat in another way than ours.
#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>
#include <limits>

namespace gpuops::accelerate {

// torch.set_flush_denormal(True) makes the calling thread read subnormal floats as zeros. torch's CPU kernels
// compare floats, and so then take those for zeros. Ours compare bits, and would not.
inline bool host_flushes_subnormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least == 0;
}

inline bool is_flushed(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.is_floating_point() && host_flushes_subnormals();
}

// On the CPU, a sum is the quickest proof that there is no NaN. On CUDA, reading it would wait for the GPU.
inline bool may_hold_nan(const at::Tensor& tensor) {
  return tensor.is_floating_point() && (tensor.is_cuda() || std::isnan(tensor.sum().item<double>()));
}

}  // namespace gpuops::accelerate
