// Chooses how the GPU scans. The tile pipeline, which long rows use, makes its own choices about its launch.
#pragma once

#include "core/method.h"
#include "scan/cuda/methods.cuh"

namespace gpuops::scan {

inline bool fill_the_gpu(int64_t rows) {
  return rows >= current_device().multiprocessors * tuning::kRowsToFillMultiprocessor;
}

template <class Types>
bool suits_a_lane_per_element(const Scan& scan) {
  return !Types::kIsCostly || scan.length <= tuning::kLongestCostlyTinyRow;
}

template <class Types>
bool suits_a_warp_per_row(const Scan& scan) {
  const int64_t size = scan.length * scan.inner, shuffled_bytes = size * sizeof(typename Types::Total);
  if (scan.inner > 1) {
    return size >= tuning::kLeastNarrowElements &&
           scan.inner * width_of(scan.output_dtype) < tuning::kLeastWideBytes &&
           (shuffled_bytes <= 2 * tuning::kMostShortRowBytes || fill_the_gpu(4 * scan.outer));
  }
  // The pipeline calls the operator more often, above all if it must keep the order. So enough rows with a
  // costly operator get a warp each at any length.
  if (Types::kIsCostly && fill_the_gpu(Types::Op::kCommutes ? scan.outer / 2 : scan.outer * 2)) return true;
  return shuffled_bytes <= tuning::kMostShortRowBytes ||
         (fill_the_gpu(scan.outer) && size * width_of(scan.input_dtype) < tuning::kLeastPipelineRowBytes);
}

template <class Kind>
void scan_by_best_method(Context& context, const Scan& scan, const Kind& kind) {
  const Context::ScratchScope scope(context);
  const bool are_rows = scan.inner == 1;
  if (scan.segments)
    return are_rows ? scan_long_rows<Kind, true>(context, scan, kind) : scan_columns(context, scan, kind);
  bool suits_lanes = false, suits_warps = false;
  kind.visit(scan, [&]<class Types>(Types) {
    suits_lanes = suits_a_lane_per_element<Types>(scan), suits_warps = suits_a_warp_per_row<Types>(scan);
  });
  if (are_rows && scan.length <= kWarpSize && prefers("scan.tiny_rows", suits_lanes))
    return scan_tiny_rows(context, scan, kind);
  if (scan.inner <= kWarpSize / 2 && scan.length * scan.inner <= INT32_MAX / 2 &&
      prefers("scan.short_rows", suits_warps))
    return scan_short_rows(context, scan, kind);
  if (are_rows) {
    settle_for("scan.long_rows");
    return scan_long_rows<Kind, false>(context, scan, kind);
  }
  if (scan.length <= kWarpSize && prefers("scan.short_columns", scan.length <= tuning::kLongestShortColumn))
    return scan_short_columns(context, scan, kind);
  settle_for("scan.long_columns");
  scan_columns(context, scan, kind);
}

// How scan_columns cuts columns into pieces. The totals of the pieces are columns too, so it then chooses
// again for those.
struct ColumnPieces {
  int64_t length;
  bool are_in_one_block;  // A block has a warp for each piece of its columns.
};

template <class Types>
ColumnPieces choose_pieces(const Lines<Types>& lines, bool is_ragged) {
  using namespace tuning;
  const Device& device = current_device();
  const int64_t columns = lines.outer * lines.inner;
  constexpr int kMostPieces = kMostPiecesOfBlock<Types>;
  const bool suits_a_block = lines.length > kLongestColumnOfThread &&
                             lines.length <= kMostPieces * kLongestPieceOfWarp &&
                             columns <= int64_t(device.multiprocessors) * kColumnsToFillMultiprocessor;
  if (!is_ragged && prefers("scan.columns.by_block", suits_a_block))
    return {round_up(ceil_div(lines.length, kMostPieces), kBatch), true};

  const int64_t threads = device.resident_blocks(kColumnThreads, 0) * kColumnThreads / 2;
  const int64_t wanted = max(threads / columns, 1), shortest = kLeastPieceBytes / sizeof(typename Types::In);
  const int64_t length = round_up(max(ceil_div(lines.length, wanted), shortest), kBatch);
  if (length < lines.length && prefers("scan.columns.in_pieces", lines.length > kLongestUncutColumn))
    return {length, false};
  settle_for("scan.columns.whole");
  return {lines.length, false};
}

}  // namespace gpuops::scan
