// Gathers wide rows, and the rows of views. The positions of the kept rows have been listed, so threads share
// the output evenly, and each copies its part a contiguous run at a time.
#include "compact/methods.h"
#include "host/threads.h"

namespace gpuops::compact {

void gather_by_position(Context&, const RowSource& source, const int64_t* positions,
                        const PaddedOutput& output) {
  visit_unit(nullptr, source.unit_bytes, [&]<class Moved>(Moved) {
    const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
    const Moved* data = static_cast<const Moved*>(source.data);
    Moved* target = static_cast<Moved*>(output.data);
    if (source.units_per_row.value() == 1) {
      return parallel_each(output.size, 1, [=, rows = source.rows](int64_t i) {
        target[i] = positions[i] < 0 ? fill : data[rows.offset_of(positions[i])];
      });
    }
    // The innermost dimension that has more than one unit.
    const int inner = source.within_row.sizes[0].value() == 1;
    const Divisor size = source.within_row.sizes[inner];
    const int64_t stride = source.within_row.strides[inner];
    parallel_ranges(output.size * source.units_per_row.value(), 1, [&](int64_t unit, int64_t end) {
      for (int64_t units; unit < end; unit += units) {
        const int64_t offset = source.offset_of(unit, positions);
        units = min(size.value() - size.remainder(unit), end - unit);
        if (offset < 0) {
          std::fill_n(target + unit, units, fill);
        } else if (stride == 1) {
          std::copy_n(data + offset, units, target + unit);
        } else {
          for (int64_t i = 0; i < units; ++i) target[unit + i] = data[offset + i * stride];
        }
      }
    });
  });
}

}  // namespace gpuops::compact
