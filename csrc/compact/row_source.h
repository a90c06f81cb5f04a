// Rows of any layout, as units of up to 16 bytes that each move in one access.
#pragma once

#include <algorithm>

#include "compact/api.h"

namespace gpuops::compact {

struct RowSource {
  const void* data;
  int unit_bytes;
  Divisor units_per_row, units_per_run;  // A run is the contiguous part of a row.
  Dimensions rows, within_row;

  // `count` is the number of rows, and `most_rows` is at least that and at least the size of the output.
  static RowSource of(const Rows& given, int64_t count, int64_t most_rows) {
    const Dimension whole_rows{count, given.row_bytes};
    const Layout across = given.across.empty() ? Layout(&whole_rows, 1) : given.across;
    Dimension copied[Dimensions::kMost]{{given.row_bytes, 1}};
    std::ranges::copy(given.within, copied);
    const std::span<Dimension> within(copied, max(given.within.size(), 1));

    // The unit is the greatest power of two that divides the address, a run and every other stride. Only a
    // row of single bytes can start with a dimension that is not a run.
    const int64_t run_bytes = within[0].stride == 1 ? within[0].size : 1;
    uintptr_t bits = reinterpret_cast<uintptr_t>(given.data) | run_bytes | kVectorBytes;
    for (const Dimension& dim : across) bits |= dim.stride;
    for (const Dimension& dim : within.subspan(1)) bits |= dim.stride;
    const int unit = bits & -bits;
    within[0] = {within[0].size / unit, within[0].stride * unit};

    const uint64_t limit = most_rows * given.row_bytes;
    return {given.data,
            unit,
            {uint64_t(given.row_bytes / unit), limit},
            {uint64_t(run_bytes / unit), limit},
            Dimensions::of(across, unit, limit),
            Dimensions::of(within, unit, limit)};
  }

  // Returns where a unit of the output comes from, given the positions of the kept rows, or -1 for padding.
  GPUOPS_HD int64_t offset_of(uint64_t unit, const int64_t* positions) const {
    const uint64_t row = units_per_row.quotient(unit);
    if (positions[row] < 0) return -1;
    return rows.offset_of(positions[row]) + within_row.offset_of(unit - row * units_per_row.value());
  }

  GPUOPS_HD int64_t units_left_in_run(uint64_t unit) const {
    return units_per_run.value() - units_per_run.remainder(unit);
  }
};

}  // namespace gpuops::compact
