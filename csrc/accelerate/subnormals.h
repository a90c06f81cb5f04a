// torch.set_flush_denormal(True) makes the CPU read subnormal floats as zeros. torch's kernels compare
// floats, and so then take those for zeros. Ours compare bits, and would not.
#pragma once

#include <ATen/core/Tensor.h>

#include <limits>

namespace gpuops::accelerate {

// The setting belongs to the calling thread.
inline bool host_flushes_subnormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least == 0;
}

inline bool is_flushed(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.is_floating_point() && host_flushes_subnormals();
}

}  // namespace gpuops::accelerate
