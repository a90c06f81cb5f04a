// Chooses how the GPU compacts. compact/dispatch.h has the choices that it shares with the CPU.
#include "compact/dispatch.h"

#include "compact/cuda/compact_if.cuh"
#include "device/launch.cuh"

namespace gpuops::compact {
namespace {

void keep_by_best_method(Context& context, const Items& items, const Test& test, int64_t* count,
                         const DeferredOutput& deferred) {
  const Filter filter{items, test,
                      test.constant.is_on_gpu ? compare_on_gpu(context, items.dtype, test) : nullptr, count};
  const auto pass = [&](bool is_stable, const PaddedOutput& output) {
    if (items.length == 0) return clear(context, count, 1);
    if (!is_stable && !items.expansion && prefers("compact_if.unordered", true))
      return keep_unordered(context, filter, output);
    settle_for("compact_if.in_order");
    keep_in_order(context, filter, output);
  };
  if (deferred.needs_count) pass(false, {});
  const PaddedOutput output = deferred.allocate();
  pass(test.is_stable, output);
  pad_after_kept(context, filter, output);
}

}  // namespace

GPUOPS_EXPORT(count_nonzero, count_as_mask);
GPUOPS_EXPORT(gather_rows, gather_by_best_method);
GPUOPS_EXPORT(list_coordinates, list_by_best_method);
GPUOPS_EXPORT(list_by_dimension, list_transposed);
GPUOPS_EXPORT(keep_if, keep_by_best_method);
GPUOPS_EXPORT(sum_counts, find_count_offsets);
GPUOPS_EXPORT(expand, write_expansion);

}  // namespace gpuops::compact
