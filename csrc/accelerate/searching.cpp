// The overrides of the functions that search, and of masked_scatter.
#include "accelerate/searching.h"

#include <ATen/ops/bucketize.h>
#include <ATen/ops/isin.h>
#include <ATen/ops/masked_scatter_backward.h>
#include <ATen/ops/searchsorted.h>

#include "accelerate/override.h"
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
}

}  // namespace gpuops::accelerate
