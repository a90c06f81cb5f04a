// Chooses how the GPU adds up.
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

bool fill_the_gpu(int64_t rows) {
  return rows >= current_device().multiprocessors * tuning::kRowsToFillMultiprocessor;
}

bool suits_a_warp_per_row(const Sums& sums) {
  const int64_t size = sums.length * sums.inner;
  int64_t shuffled_bytes = 0;
  visit_types(sums, [&]<class Types>(Types) { shuffled_bytes = size * sizeof(typename Types::Total); });
  if (sums.inner > 1) {
    return size >= tuning::kLeastNarrowElements &&
           sums.inner * width_of(sums.output_dtype) < tuning::kLeastWideBytes &&
           (shuffled_bytes <= 2 * tuning::kMostShortRowBytes || fill_the_gpu(4 * sums.outer));
  }
  return shuffled_bytes <= tuning::kMostShortRowBytes ||
         (fill_the_gpu(sums.outer) && size * width_of(sums.input_dtype) < tuning::kLeastPipelineRowBytes);
}

}  // namespace

bool reads_strides() { return false; }

void add_up(Context& context, const Sums& sums) {
  const bool are_rows = sums.inner == 1;
  if (sums.segments) return are_rows ? add_up_ragged_rows(context, sums) : add_up_columns(context, sums);
  if (are_rows && sums.length <= kWarpSize && prefers("scan.tiny_rows", true))
    return add_up_tiny_rows(context, sums);
  if (sums.inner <= kWarpSize / 2 && sums.length * sums.inner <= INT32_MAX &&
      prefers("scan.short_rows", suits_a_warp_per_row(sums)))
    return add_up_short_rows(context, sums);
  if (are_rows) {
    settle_for("scan.long_rows");
    return add_up_long_rows(context, sums);
  }
  if (sums.length <= kWarpSize && prefers("scan.short_columns", sums.length <= tuning::kLongestShortColumn))
    return add_up_short_columns(context, sums);
  settle_for("scan.long_columns");
  add_up_columns(context, sums);
}

}  // namespace gpuops::scan
