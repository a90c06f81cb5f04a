// torch_gpuops.accelerate: which stand-in goes before which of torch's operators, and what Python calls.
#include <ATen/ops/_unique.h>
#include <ATen/ops/_unique2.h>
#include <ATen/ops/unique_consecutive.h>
#include <ATen/ops/unique_dim.h>

#include "accelerate/counting.h"
#include "accelerate/override.h"
#include "accelerate/packing.h"
#include "accelerate/sorting.h"

namespace gpuops::accelerate {

// The overloads that are missing here call these. ordering.cpp and indexing.cpp have the other functions: a
// first start waits for this library, and its sources compile side by side.
TORCH_LIBRARY_FRAGMENT(aten, aten) {
  namespace ops = at::_ops;
  using enum Function;
  override_kernels<kCumsum, cumsum, ops::cumsum, ops::cumsum_, ops::cumsum_out>(aten);
  override_kernels<kNonzero, nonzero, ops::nonzero, ops::nonzero_out>(aten);
  override_kernels<kMaskedSelect, masked_select, ops::masked_select, ops::masked_select_out>(aten);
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
}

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

// Counts a call that no stand-in sees, under a label like the profile's. Any thread may call this one.
void gpuops_count(const char* label) {
  const uint64_t key = std::hash<std::string_view>()(label) | uint64_t(1) << 63;
  for (Tally* tally : Tallies::all()) {
    if (Entry* entry = tally->find(key, [&] { return label; })) ++entry->calls;
  }
  if (is_profiling) RunningTime::advance(0);
}

// The time that it took to turn `accelerate` on, which the profile leaves out of the run.
void gpuops_add_startup(int64_t nanoseconds) { RunningTime::add(nanoseconds, nanoseconds); }
}
#pragma GCC visibility pop

}  // namespace gpuops::accelerate
