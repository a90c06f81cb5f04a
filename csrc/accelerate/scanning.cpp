// The overrides of the scans other than cumsum.
#include "accelerate/scanning.h"

#include <ATen/ops/_logcumsumexp.h>

#include "accelerate/override.h"

namespace gpuops::accelerate {

// torch.logcumsumexp calls _logcumsumexp.
TORCH_LIBRARY_FRAGMENT(aten, aten) {
  namespace ops = at::_ops;
  using enum Function;
  override_kernels<kCumprod, cumprod, ops::cumprod, ops::cumprod_, ops::cumprod_out>(aten);
  override_kernels<kCummax, running_extreme<true>, ops::cummax, ops::cummax_out>(aten);
  override_kernels<kCummin, running_extreme<false>, ops::cummin, ops::cummin_out>(aten);
  override_kernels<kLogcumsumexp, logcumsumexp, ops::_logcumsumexp, ops::_logcumsumexp_out>(aten);
}

}  // namespace gpuops::accelerate
