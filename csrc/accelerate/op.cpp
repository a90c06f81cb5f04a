// torch_gpuops.accelerate: which stand-in goes before which of torch's operators, and what Python calls.
#include <ATen/ops/_unique.h>
#include <ATen/ops/_unique2.h>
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

  override_composites<kArgsort, nullptr, ops::argsort, ops::argsort_stable, ops::argsort_stable_out>(aten);
  override_composites<kMsort, nullptr, ops::msort, ops::msort_out>(aten);
  override_composites<kQuantile, quantile<false, Tensor>, ops::quantile, ops::quantile_out>(aten);
  override_composites<kQuantile, quantile<false, double>, ops::quantile_scalar, ops::quantile_scalar_out>(
      aten);
  override_composites<kNanquantile, quantile<true, Tensor>, ops::nanquantile, ops::nanquantile_out>(aten);
  override_composites<kNanquantile, quantile<true, double>, ops::nanquantile_scalar,
                      ops::nanquantile_scalar_out>(aten);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten, library) { override_all(library); }

// torch_gpuops/_accelerate/native.py calls these, from one thread at a time.
#pragma GCC visibility push(default)
extern "C" {

// Python has checked the name.
void gpuops_want(const char* name, bool is_cuda, bool is_wanted) {
  const auto function = Function(std::ranges::find(kFunctionNames, std::string_view(name)) - kFunctionNames);
  account_of(function, is_cuda).is_wanted = is_wanted;
}

// Completes a series of calls of `gpuops_want`.
void gpuops_configure(bool profiles, bool uses_thresholds) {
  if (profiles && !is_profiling) RunningTime::restart();
  is_profiling = profiles, has_thresholds = uses_thresholds;
  AutogradOverrides::update();
}

bool gpuops_attach_tally(const char* path) { return Tallies::attach(path); }

// The time that it took to turn `accelerate` on, which the profile leaves out of the run.
void gpuops_add_startup(int64_t nanoseconds) { RunningTime::add(nanoseconds, nanoseconds); }
}
#pragma GCC visibility pop

}  // namespace gpuops::accelerate
