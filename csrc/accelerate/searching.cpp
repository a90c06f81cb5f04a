// The overrides of the searches, of the scans other than cumsum, of masked_scatter and of nms. They share a
// source, since compiling torch's headers takes longer than compiling all of them.
#include "accelerate/searching.h"

#include <ATen/ops/_logcumsumexp.h>
#include <ATen/ops/bucketize.h>
#include <ATen/ops/isin.h>
#include <ATen/ops/masked_scatter_backward.h>
#include <ATen/ops/searchsorted.h>

#include "accelerate/boxes.h"
#include "accelerate/override.h"
#include "accelerate/scanning.h"
#include "accelerate/unpacking.h"

namespace gpuops::accelerate {

// The overloads that are missing here take one number in place of a tensor, and have nothing to gain.
TORCH_LIBRARY_FRAGMENT(aten, aten) {
  namespace ops = at::_ops;
  using enum Function;
  override_kernels<kSearchsorted, searchsorted, ops::searchsorted_Tensor, ops::searchsorted_Tensor_out>(aten);
  override_kernels<kBucketize, bucketize, ops::bucketize_Tensor, ops::bucketize_Tensor_out>(aten);
  override_kernels<kIsin, isin, ops::isin_Tensor_Tensor, ops::isin_Tensor_Tensor_out>(aten);
  override_kernels<kMaskedScatter, masked_scatter, ops::masked_scatter, ops::masked_scatter_>(aten);
  override_kernels<kMaskedScatter, masked_scatter_backward, ops::masked_scatter_backward>(aten);
  override_kernels<kCumprod, cumprod, ops::cumprod, ops::cumprod_, ops::cumprod_out>(aten);
  override_kernels<kCummax, running_extreme<true>, ops::cummax, ops::cummax_out>(aten);
  override_kernels<kCummin, running_extreme<false>, ops::cummin, ops::cummin_out>(aten);
  // torch.logcumsumexp calls this one.
  override_kernels<kLogcumsumexp, logcumsumexp, ops::_logcumsumexp, ops::_logcumsumexp_out>(aten);
}

// The dispatcher takes a kernel for an operator that is not defined yet. So this works whether torchvision is
// imported earlier, later or never.
TORCH_LIBRARY_IMPL(torchvision, BackendSelect, torchvision) {
  // A kernel that another library has at this key stays, as in add_below_autograd.
  const auto known = c10::Dispatcher::singleton().findOp({TorchvisionNms::name, ""});
  if (known && known->hasKernelForDispatchKey(DispatchKey::BackendSelect)) return;
  torchvision.impl("nms",
                   as_kernel<Override<TorchvisionNms, Function::kNms, suppress, false>::below_autograd>());
}

}  // namespace gpuops::accelerate
