// The choices of method that are the same on the CPU and on a GPU.
#pragma once

#include "compact/methods.h"
#include "core/method.h"

namespace gpuops::compact {

// From this width on, listing the kept rows first costs little beside moving them.
constexpr int64_t kLeastWideRowBytes = 256;

// Items of one byte are a mask as they are. Wider ones are turned into one first.
inline CountedMask count_as_mask(Context& context, const Items& items, CountTarget total) {
  Items bytes = items;
  if (const int width = width_of(items.dtype); width > 1) {
    const int64_t stored = items.expansion ? items.expansion->offset_of(items.length - 1) + 1 : items.length;
    const uint64_t sign = uint64_t(is_float(items.dtype)) << (8 * width - 1);
    uint8_t* keep = context.scratch<uint8_t>(stored);
    mask_nonzero(context, items.data, stored, width, ~sign, keep);
    bytes.data = keep, bytes.dtype = DType::kBool;
  }
  return {bytes, count_kept(context, bytes, total)};
}

inline void gather_by_best_method(Context& context, CountedMask& mask, const Rows& rows,
                                  const PaddedOutput& output) {
  if (output.size == 0) return;
  if (rows.across.empty() && prefers("compact.by_group", rows.row_bytes < kLeastWideRowBytes))
    return gather_by_group(context, mask, rows.data, rows.row_bytes, output);
  settle_for("compact.by_position");
  if (std::ssize(mask.positions) < output.size) {
    int64_t* positions = context.scratch<int64_t>(output.size);
    write_positions(context, mask, {positions, output.size, {UINT64_MAX, UINT64_MAX}});
    mask.positions = {positions, size_t(output.size)};
  }
  const int64_t count = mask.bytes.length;
  gather_by_position(context, RowSource::of(rows, count, max(count, output.size)), mask.positions.data(),
                     output);
}

inline void list_by_best_method(Context& context, const CountedMask& mask, std::span<const int64_t> shape,
                                const PaddedOutput& output) {
  if (output.size == 0 || shape.empty()) return;
  if (shape.size() == 1) return write_positions(context, mask, output);
  write_coordinates(context, mask, Axes::of(shape, mask.bytes.length), output);
}

inline void list_transposed(Context& context, const CountedMask& mask, std::span<const int64_t> shape,
                            int64_t* output, int64_t count) {
  if (count == 0 || shape.size() < 2) return list_by_best_method(context, mask, shape, {output, count});
  write_by_dimension(context, mask, Axes::of(shape, mask.bytes.length), output, count);
}

}  // namespace gpuops::compact
