// torch_gpuops.accelerate: which stand-in goes before which of torch's operators, and what Python calls.
#include <ATen/ops/_unique.h>
#include <ATen/ops/_unique2.h>
#include <ATen/ops/argsort_native.h>
#include <ATen/ops/msort_native.h>
#include <ATen/ops/nanquantile_native.h>
#include <ATen/ops/unique_consecutive.h>
#include <ATen/ops/unique_dim.h>

#include "accelerate/counting.h"
#include "accelerate/override.h"
#include "accelerate/packing.h"
#include "accelerate/ranks.h"
#include "accelerate/sorting.h"

namespace gpuops::accelerate {
namespace {

namespace ops = at::_ops;
namespace native = at::native;
using enum Function;

// The overloads that are missing here call these.
void override_all(torch::Library& aten) {
  override_kernels<kSort, sort, ops::sort_stable, ops::sort_values_stable>(aten);
  override_kernels<kTopk, topk, ops::topk, ops::topk_values>(aten);
  override_kernels<kKthvalue, kthvalue, ops::kthvalue_values>(aten);
  override_kernels<kMedian, median<false>, ops::median>(aten);
  override_kernels<kMedian, median_with_indices<false>, ops::median_dim_values>(aten);
  override_kernels<kNanmedian, median<true>, ops::nanmedian>(aten);
  override_kernels<kNanmedian, median_with_indices<true>, ops::nanmedian_dim_values>(aten);
  override_kernels<kCumsum, cumsum, ops::cumsum, ops::cumsum_out>(aten);
  override_kernels<kCumsum, cumsum_in_place, ops::cumsum_>(aten);
  override_kernels<kNonzero, nonzero, ops::nonzero, ops::nonzero_out>(aten);
  override_kernels<kMaskedSelect, masked_select, ops::masked_select, ops::masked_select_out>(aten);
  override_kernels<kIndexByMask, index_by_mask, ops::index_Tensor>(aten);
  override_kernels<kRepeatInterleave, repeat_interleave, ops::repeat_interleave_Tensor>(aten);
  override_kernels<kUnique, unique, ops::_unique2>(aten);
  override_kernels<kUnique, unique_without_counts, ops::_unique>(aten);
  override_kernels<kUnique, unique_slices, ops::unique_dim>(aten);
  override_kernels<kUniqueConsecutive, unique_consecutive, ops::unique_consecutive>(aten);
  override_kernels<kBincount, bincount, ops::bincount>(aten);
  override_kernels<kHistc, histc, ops::histc, ops::histc_out>(aten);
  override_kernels<kHistogram, histogram, ops::histogram_bin_ct, ops::histogram_bin_ct_out>(aten);
  override_kernels<kHistogram, histogram_by_edges, ops::histogram_bins_tensor,
                   ops::histogram_bins_tensor_out>(aten);

  override_composite<kArgsort, nullptr, ops::argsort, native::argsort>(aten);
  override_composite<kArgsort, nullptr, ops::argsort_stable, native::argsort>(aten);
  override_composite<kArgsort, nullptr, ops::argsort_stable_out, native::argsort_out>(aten);
  override_composite<kMsort, nullptr, ops::msort, native::msort>(aten);
  override_composite<kMsort, nullptr, ops::msort_out, native::msort_out>(aten);
  override_composite<kQuantile, quantile<false, Tensor>, ops::quantile, native::quantile>(aten);
  override_composite<kQuantile, quantile<false, Tensor>, ops::quantile_out, native::quantile_out>(aten);
  override_composite<kQuantile, quantile<false, double>, ops::quantile_scalar, native::quantile>(aten);
  override_composite<kQuantile, quantile<false, double>, ops::quantile_scalar_out, native::quantile_out>(
      aten);
  override_composite<kNanquantile, quantile<true, Tensor>, ops::nanquantile, native::nanquantile>(aten);
  override_composite<kNanquantile, quantile<true, Tensor>, ops::nanquantile_out, native::nanquantile_out>(
      aten);
  override_composite<kNanquantile, quantile<true, double>, ops::nanquantile_scalar, native::nanquantile>(
      aten);
  override_composite<kNanquantile, quantile<true, double>, ops::nanquantile_scalar_out,
                     native::nanquantile_out>(aten);
}

// Python has checked the name.
Account& account_named(std::string_view function, bool is_cuda) {
  return account_of(Function(std::ranges::find(kFunctionNames, function) - kFunctionNames), is_cuda);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten, library) { override_all(library); }

extern "C" {

// A function is on while any handle asks for it.
[[gnu::visibility("default")]] void gpuops_add_handles(const char* function, bool is_cuda, int handles) {
  account_named(function, is_cuda).handles += handles;
}

// Null after the last. The first is that of served calls.
[[gnu::visibility("default")]] const char* gpuops_outcome_text(int outcome) {
  return outcome < std::ssize(kOutcomeTexts) ? kOutcomeTexts[outcome] : nullptr;
}

[[gnu::visibility("default")]] int64_t gpuops_calls(const char* function, bool is_cuda, int outcome) {
  return account_named(function, is_cuda).calls[outcome];
}
}

}  // namespace gpuops::accelerate
