// The bins of a running histogram, whose range grows with the data.
//
// A bin's width is a power of two, and its edges are multiples of that. So each old bin lies whole inside a
// new one, and all the arithmetic here is exact.
#pragma once

#include "core/bin_rule.h"

namespace gpuops::histogram {

constexpr int kMaxRunningBins = 1 << 23;

// A grid is all zeros until it has seen a value.
struct Grid {
  double first_edge, width, least, greatest;

  // A grid comes from a tensor, and so may hold anything.
  GPUOPS_HD bool has_values() const { return width > 0 && is_finite(width) && least <= greatest; }

  GPUOPS_HD Range range(int bins) const {
    return has_values() ? Range{first_edge, first_edge + bins * width} : Range{0, 1};
  }

  GPUOPS_HD double edge_below(double x) const {
    const double edge = floor(x / width) * width;
    return edge > x ? edge - width : edge;  // The quotient has underflowed.
  }

  // Returns the narrowest grid that also holds what was `seen`, and whose edges are numbers of the type Edge.
  template <class Edge>
  GPUOPS_HD Grid grown(SharedExtremes seen, int bins) const {
    if (seen.greatest == 0) return *this;
    constexpr double kReach = 0x1p1021;  // Beyond it, the last edge could overflow.
    const Range added = seen.range();
    Grid grid{.least = clamp(has_values() ? min(least, added.low) : added.low, -kReach, kReach),
              .greatest = clamp(has_values() ? max(greatest, added.high) : added.high, -kReach, kReach)};
    const double spacing = max(-grid.least, grid.greatest) * 2 * std::numeric_limits<Edge>::epsilon();
    const double finest = max(max(spacing, std::numeric_limits<Edge>::min()), has_values() ? width : 0);
    grid.width = power_of_two_below(max(finest, (grid.greatest - grid.least) / bins));
    while (grid.edge_below(grid.greatest) - grid.edge_below(grid.least) >= bins * grid.width) grid.width *= 2;
    grid.first_edge = grid.edge_below(grid.least);
    return grid;
  }

  // Returns the bin that contains a bin of an earlier grid.
  GPUOPS_HD int bin_for(const Grid& earlier, int bin, int bins) const {
    const double position = (edge_below(earlier.first_edge + bin * earlier.width) - first_edge) / width;
    return earlier.has_values() && position >= 0 && position < bins ? int(position) : kNoBin;
  }

 private:
  GPUOPS_HD static double power_of_two_below(double x) {
    return bit_cast<double>(bit_cast<uint64_t>(x) >> 52 << 52);
  }
};

}  // namespace gpuops::histogram
