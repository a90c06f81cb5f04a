// The overrides of the functions that sort or select.
#include "accelerate/override.h"
#include "accelerate/ranks.h"
#include "accelerate/sorting.h"

namespace gpuops::accelerate {

// The overloads that are missing here call these.
TORCH_LIBRARY_FRAGMENT(aten, aten) {
  namespace ops = at::_ops;
  using enum Function;
  override_kernels<kSort, sort, ops::sort_stable, ops::sort_values_stable>(aten);
  override_kernels<kTopk, topk, ops::topk, ops::topk_values>(aten);
  override_kernels<kKthvalue, kthvalue, ops::kthvalue_values>(aten);
  override_kernels<kMedian, median<false>, ops::median>(aten);
  override_kernels<kMedian, median_with_indices<false>, ops::median_dim_values>(aten);
  override_kernels<kNanmedian, median<true>, ops::nanmedian>(aten);
  override_kernels<kNanmedian, median_with_indices<true>, ops::nanmedian_dim_values>(aten);
  override_composites<kArgsort, nullptr, ops::argsort, ops::argsort_stable, ops::argsort_stable_out>(aten);
  override_composites<kMsort, nullptr, ops::msort, ops::msort_out>(aten);
  override_composites<kQuantile, quantile<false, Tensor>, ops::quantile, ops::quantile_out>(aten);
  override_composites<kQuantile, quantile<false, double>, ops::quantile_scalar, ops::quantile_scalar_out>(
      aten);
  override_composites<kNanquantile, quantile<true, Tensor>, ops::nanquantile, ops::nanquantile_out>(aten);
  override_composites<kNanquantile, quantile<true, double>, ops::nanquantile_scalar,
                      ops::nanquantile_scalar_out>(aten);
}

}  // namespace gpuops::accelerate
