// Finds the axial hits along a candidate's circle.
//
// A layer is six straight rows, so the few tubes that can be near a circle are found by solving for where it
// crosses a row, in the one or two sectors that it passes through: some 25 tubes of 2,798 are looked up.
#pragma once

#include "tables.h"

namespace tracks {

constexpr float kReach = 0.6f;  // cm from the circle.

// The sectors in which a point within reach of the outgoing half circle can lie. They are anticlockwise
// from `first`, and are counted from there so that the threads of a warp loop together.
struct SectorRange {
  int first, count;
};

HOST_DEVICE SectorRange sectors_along(const Detector& detector, Circle circle) {
  // At radius r, the sine of the angle from the circle's first direction to the circle is curvature r / 2.
  constexpr float kInnerRadius = 16, kOuterRadius = 41, kMargin = 1.25f * kReach / kInnerRadius;
  const float inner = mul(circle.curvature, kInnerRadius / 2),
              outer = mul(circle.curvature, kOuterRadius / 2);
  const float low = fminf(inner, outer) - kMargin, high = fmaxf(inner, outer) + kMargin;
  const auto sine_of = [&](Point edge) {
    const float sine = cross(circle.direction, edge);
    return circle.is_on_outgoing_side(edge) ? sine : copysignf(1, sine);
  };
  const auto is_passed = [&](int sector) {
    const Point middle = 0.8660254f * detector.normal(sector), side = 0.5f * left_of(detector.normal(sector));
    const Point right = middle - side, left = middle + side;
    const bool is_ahead = circle.is_on_outgoing_side(right) || circle.is_on_outgoing_side(left);
    return is_ahead && sine_of(right) <= high && sine_of(left) >= low;
  };
  SectorRange range{0, 0};
  bool was_passed = is_passed(kSectors - 1);
  for (int sector = 0; sector < kSectors; ++sector) {
    const bool passed = is_passed(sector);
    if (passed && !was_passed) range.first = sector;
    range.count += passed;
    was_passed = passed;
  }
  return range;
}

// Calls `visit(layer, tube)` for each axial tube within reach of the outgoing half circle.
template <class Tubes, class Visit>
HOST_DEVICE void for_each_tube_along(const Tubes& detector, Circle circle, Visit visit) {
  const auto is_near = [&](int tube) { return circle.is_within(kReach, detector.centre(tube)); };
  const SectorRange sectors = sectors_along(detector, circle);
  for (int step = 0; step < sectors.count; ++step) {
    for (int layer = 0; layer < kLayers; ++layer) {
      if (!is_axial(layer)) continue;
      const Row row = detector.row((sectors.first + step) % kSectors, layer);
      const auto [exist, outward, inward] = circle.cross_row(row.normal, row.distance);

      // The tubes within reach are a run around each crossing. The two runs may merge, or lie off the row.
      int tube = row.first_tube;
      for (int crossing = 0; crossing < 2; ++crossing) {
        const float position = crossing == 0 ? fminf(outward, inward) : fmaxf(outward, inward);
        const int unvisited = tube, after = row.tube_from(position);
        if (after > tube) tube = after;
        while (tube > unvisited && is_near(tube - 1)) --tube;
        for (; tube < row.end_tube && is_near(tube); ++tube) {
          if (circle.is_on_outgoing_side(detector.centre(tube))) visit(layer, tube);
        }
      }
    }
  }
}

// What a candidate has collected. Its sums are integers, so the order of the hits does not matter.
class Tally {
 public:
  HOST_DEVICE void add(int layer, Slots hits, float distance) {
    layers_hit_ += !(layers_ >> layer & 1);
    layers_ |= 1u << layer;
    hits_ += hits.end - hits.begin;
    squares_ += (hits.end - hits.begin) * int(mul(square(distance), 1 << kFractionBits));
  }

  HOST_DEVICE int hits() const { return hits_; }

  // A stiffer track needs fewer hits.
  HOST_DEVICE bool is_enough_for(Circle circle) const {
    const float curvature = fabsf(circle.curvature);
    return hits_ > (curvature < 1 / 50.0f ? 6 : curvature < 1 / 25.0f ? 9 : 15);
  }

  // Lower is better: the layers missed, and then the mean squared distance, which is below 1 cm².
  HOST_DEVICE int penalty() const {
    return (kLayers - layers_hit_) << kFractionBits | (hits_ ? int(squares_ / hits_) : 0);
  }

 private:
  static constexpr int kFractionBits = 24;

  uint32_t layers_ = 0;
  int layers_hit_ = 0, hits_ = 0;
  int64_t squares_ = 0;
};

template <class Tubes, class Index>
HOST_DEVICE Tally tally_along(const Tubes& detector, const Index& index, const Candidate& candidate) {
  Tally tally;
  for_each_tube_along(detector, candidate.circle, [&](int layer, int tube) {
    const Slots hits = hits_in(index, tube, candidate.window());
    if (!hits.empty()) tally.add(layer, hits, candidate.circle.distance(detector.centre(tube)));
  });
  return tally;
}

struct Grades {
  bool* is_accepted;
  int32_t *hit_count, *penalty;

  HOST_DEVICE void store(int64_t i, Circle circle, const Tally& tally) const {
    is_accepted[i] = tally.is_enough_for(circle);
    hit_count[i] = tally.hits();
    penalty[i] = tally.penalty();
  }
};

// For each candidate.
struct Grade {
  Detector detector;
  TubeIndex index;
  Candidates candidates;
  Grades grades;

  HOST_DEVICE void operator()(int64_t i) const {
    const Candidate candidate = candidates[i];
    grades.store(i, candidate.circle, tally_along(detector, index, candidate));
  }
};

// For each accepted candidate: the same walk, now that there is a place for its hits.
struct ListHits {
  Detector detector;
  TubeIndex index;
  Candidates candidates;
  const int64_t* offsets;
  int64_t* slots;

  HOST_DEVICE void operator()(int64_t i) const {
    const Candidate candidate = candidates[i];
    int64_t* next = slots + offsets[i];
    for_each_tube_along(detector, candidate.circle, [&](int, int tube) {
      const Slots hits = hits_in(index, tube, candidate.window());
      for (int64_t slot = hits.begin; slot < hits.end; ++slot) *next++ = slot;
    });
  }
};

}  // namespace tracks
