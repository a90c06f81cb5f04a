// Compaction by a mask. groups.h explains the two passes.
#include <cstring>

#include "compact/cpu/packing.h"
#include "compact/methods.h"

namespace gpuops::compact {

void mask_nonzero(Context&, const void* input, int64_t length, int width, uint64_t bits, uint8_t* keep) {
  visit_width(width, [&]<class Bits>(Bits) {
    parallel_ranges(length, 1, [=](int64_t begin, int64_t end) {
      std::transform(static_cast<const Bits*>(input) + begin, static_cast<const Bits*>(input) + end,
                     keep + begin, [tested = Bits(bits)](Bits element) { return (element & tested) != 0; });
    });
  });
}

GroupOffsets count_kept(Context& context, const Items& bytes, CountTarget total) {
  return find_offsets<uint8_t>(context, bytes, total, [](const uint8_t* keep, int size) {
    uint16_t kept = 0;
    for (int i = 0; i < size; ++i) kept += keep[i] != 0;
    return kept;
  });
}

void gather_by_group(Context&, const CountedMask& mask, const void* rows, int64_t row_bytes,
                     const PaddedOutput& output) {
  visit_unit(rows, row_bytes, [&]<class T>(T) {
    const int64_t units = row_bytes / sizeof(T);
    const auto write = [=](int64_t first, const uint8_t* keep, int size, T* target, int64_t capacity) {
      const T* source = static_cast<const T*>(rows) + first * units;
      if (units == 1) return pack_into(keep, source, size, target, capacity);
      uint32_t positions[kGroup];
      const int kept = min(capacity, list_kept(keep, size, positions));
      for (int i = 0; i < kept; ++i)
        std::memcpy(target + i * units, source + positions[i] * units, row_bytes);
    };
    fill_output<T>(mask.bytes, mask.offsets, output, units, write);
  });
}

void write_positions(Context&, const CountedMask& mask, const PaddedOutput& output) {
  const auto write = [](int64_t first, const uint8_t* keep, int size, int64_t* target, int64_t capacity) {
    uint32_t positions[kGroup];
    const int kept = min(capacity, list_kept(keep, size, positions));
    for (int i = 0; i < kept; ++i) target[i] = first + positions[i];
  };
  fill_output<int64_t>(mask.bytes, mask.offsets, output, 1, write);
}

// Writes the coordinates of up to `capacity` of a group's kept items. The two strides are those of `target`.
static void write_group(const Axes& axes, int64_t first, const uint8_t* keep, int size, int64_t* target,
                        int64_t capacity, int64_t item_stride, int64_t dim_stride) {
  uint32_t positions[kGroup];
  const int kept = min(capacity, list_kept(keep, size, positions));
  for (int64_t dim = 0, dims = axes.count; dim < dims; ++dim) {
    const Axis axis = axes.axes[dim];
    for (int i = 0; i < kept; ++i)
      target[i * item_stride + dim * dim_stride] = axis.index_of(first + positions[i]);
  }
}

void write_coordinates(Context&, const CountedMask& mask, const Axes& axes, const PaddedOutput& output) {
  fill_output<int64_t>(mask.bytes, mask.offsets, output, axes.count,
                       [&](auto... group) { write_group(axes, group..., axes.count, 1); });
}

void write_by_dimension(Context&, const CountedMask& mask, const Axes& axes, int64_t* output, int64_t count) {
  fill_output<int64_t>(mask.bytes, mask.offsets, {output, count}, 1,
                       [&](auto... group) { write_group(axes, group..., 1, count); });
}

}  // namespace gpuops::compact
