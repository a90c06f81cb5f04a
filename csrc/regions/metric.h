// The arithmetic of squared distances, which both devices share.
//
// The squared distance is a sum over the axes, so the transform takes one axis at a time. Along the first
// axis it finds the nearest zero. Along each further axis, every pixel j of a line offers the parabola
// `square[j] + (x - j)^2` to the pixels x of that line, and each pixel takes the lowest offer.
#pragma once

#include <cmath>
#include <limits>

#include "regions/api.h"

namespace gpuops::regions {

// With a spacing of 1, squared distances are integers.
struct UnitMetric {
  using Square = int32_t;
  // This stands for infinity. The square of any distance within an image may be added to it.
  static constexpr Square kFar = 1 << 30;

  explicit UnitMetric(double) {}

  GPUOPS_HD Square square(int steps) const { return steps * steps; }

  // A float holds the small squares exactly, and then its root is the rounded true root.
  GPUOPS_HD static float root(Square square) {
    if (square <= 1 << 24) return sqrtf(square);
    return square < kFar ? float(sqrt(double(square))) : std::numeric_limits<float>::infinity();
  }
};

// Doubles serve any other spacing, and images too large for 32 bits.
struct ScaledMetric {
  using Square = double;
  static constexpr Square kFar = std::numeric_limits<double>::infinity();

  double spacing;

  explicit ScaledMetric(double spacing) : spacing(spacing) {}

  GPUOPS_HD Square square(int steps) const { return (steps * spacing) * (steps * spacing); }
  GPUOPS_HD static float root(Square square) { return sqrt(square); }
};

// Calls `visit` with the type of metric that serves these images. Take it as `[&]<class Metric>(Metric)`.
template <class Visit>
void visit_metric(Extent extent, Spacing spacing, Visit visit) {
  constexpr int kPadding = 32;  // The GPU rounds the length of a line up.
  int64_t diagonal = 0;
  for (const int64_t side : {extent.depth, extent.height, extent.width})
    diagonal += (side + kPadding) * (side + kPadding);
  const bool is_unit = spacing.depth == 1 && spacing.height == 1 && spacing.width == 1;
  is_unit&& diagonal < UnitMetric::kFar ? visit(UnitMetric(1)) : visit(ScaledMetric(1));
}

// The first axis of some images, as the middle dimension of an array of shape [images, length, columns].
struct FirstAxis {
  int64_t images, length, columns;
  double spacing;

  FirstAxis(const Images& batch, Spacing spacings)
      : images(batch.count),
        length(batch.extent.depth > 1 ? batch.extent.depth : batch.extent.height),
        columns(batch.extent.size() / length),
        spacing(batch.extent.depth > 1 ? spacings.depth : spacings.height) {}
};

}  // namespace gpuops::regions
