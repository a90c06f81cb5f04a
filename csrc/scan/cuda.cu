// Chooses how the GPU adds up.
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

bool suits_a_warp_per_row(const Sums& sums) {
  int64_t shuffled_bytes = 0;
  visit_types(sums,
              [&]<class Types>(Types) { shuffled_bytes = sums.length * sizeof(typename Types::Total); });
  if (shuffled_bytes <= tuning::kMostShortRowBytes) return true;
  const bool are_many = sums.outer >= current_device().multiprocessors * tuning::kRowsToFillMultiprocessor;
  return are_many && sums.length * width_of(sums.input_dtype) < tuning::kLeastPipelineRowBytes;
}

}  // namespace

void add_up(Context& context, const Sums& sums) {
  if (sums.inner > 1) return add_up_columns(context, sums);
  if (sums.length <= kWarpSize && prefers("scan.tiny_rows", true)) return add_up_tiny_rows(context, sums);
  if (sums.length <= INT32_MAX && prefers("scan.short_rows", suits_a_warp_per_row(sums)))
    return add_up_short_rows(context, sums);
  settle_for("scan.long_rows");
  add_up_long_rows(context, sums);
}

}  // namespace gpuops::scan
