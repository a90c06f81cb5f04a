// The steps of compaction that each backend defines. dispatch.h makes the entries of api.h out of them.
#pragma once

#include "compact/api.h"
#include "compact/row_source.h"

namespace gpuops::compact {

// Turns a flat, row-major position into an index along one dimension.
class Axis {
 public:
  Axis() = default;
  Axis(uint64_t stride, uint64_t size, uint64_t elements)
      : stride_(stride, elements), size_(size, elements) {}

  GPUOPS_HD int64_t index_of(uint64_t position) const { return size_.remainder(stride_.quotient(position)); }

  // The same for a caller that goes through the dimensions from the last to the first. It leaves `position`
  // as a position in the dimensions before this one.
  template <class Position>
  GPUOPS_HD Position take_index(Position& position) const {
    const Position outer = size_.quotient(position), index = position - outer * Position(size_.value());
    position = outer;
    return index;
  }

 private:
  Divisor stride_, size_;
};

struct Axes {
  int64_t count;
  Axis axes[kMostCoordinates];

  static Axes of(std::span<const int64_t> shape, int64_t elements) {
    Axes result{std::ssize(shape)};
    for (int64_t dim = result.count - 1, stride = 1; dim >= 0; stride *= shape[dim--])
      result.axes[dim] = Axis(stride, shape[dim], elements);
    return result;
  }
};

// Sets keep[i] to whether element i has any of `bits` set.
void mask_nonzero(Context&, const void* input, int64_t length, int width, uint64_t bits, uint8_t* keep);
GroupOffsets count_kept(Context&, const Items& bytes, CountTarget total);

// `rows` are contiguous.
void gather_by_group(Context&, const CountedMask&, const void* rows, int64_t row_bytes, const PaddedOutput&);
void gather_by_position(Context&, const RowSource&, const int64_t* positions, const PaddedOutput&);
void write_positions(Context&, const CountedMask&, const PaddedOutput&);
void write_coordinates(Context&, const CountedMask&, const Axes&, const PaddedOutput&);
void write_by_dimension(Context&, const CountedMask&, const Axes&, int64_t* output, int64_t count);

GroupOffsets find_count_offsets(Context&, const Items& counts, CountTarget total);
void write_expansion(Context&, const Items& counts, GroupOffsets, const Expansion&);

}  // namespace gpuops::compact
