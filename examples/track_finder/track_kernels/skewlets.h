// A track's z slope, from skewlets.
//
// Two hit tubes in adjacent, oppositely skewed double layers come closest at one z, and make a point there:
// a skewlet. Only those near a track are of use, so they are made from the tubes around its circle.
#pragma once

#include "association.h"

namespace tracks {

constexpr float kZCentre = 35, kHalfLength = 75;

// A skewlet that is made with another track's hit is far off, which would spoil a mean.
class Median {
 public:
  HOST_DEVICE void add(float value) {
    if (count_ == kCapacity) return;
    int place = count_++;
    for (; place > 0 && sorted_[place - 1] > value; --place) sorted_[place] = sorted_[place - 1];
    sorted_[place] = value;
  }

  HOST_DEVICE float value() const {
    return count_ ? mul(0.5f, sorted_[(count_ - 1) / 2] + sorted_[count_ / 2]) : NAN;
  }

 private:
  static constexpr int kCapacity = 64;  // A lone track has about 14.

  float sorted_[kCapacity];
  int count_ = 0;
};

// For each track.
struct FitZSlopes {
  Detector detector;
  TubeIndex index;
  Candidates tracks;
  float* z_slope;

  HOST_DEVICE void operator()(int64_t i) const {
    const Candidate track = tracks[i];
    const SectorRange sectors = sectors_along(detector, track.circle);
    Median slopes;
    for (int step = 0; step < sectors.count; ++step) {
      const int sector = (sectors.first + step) % kSectors;
      for (int inner = kFirstSkewedLayer; inner < kFirstSkewedLayer + kSkewedLayers - 2; ++inner) {
        const int next_double_layer = inner / 2 * 2 + 2;
        for (int outer = next_double_layer; outer < next_double_layer + 2; ++outer) {
          add_skewlets(track, detector.row(sector, inner), detector.row(sector, outer), slopes);
        }
      }
    }
    z_slope[i] = slopes.value();
  }

  HOST_DEVICE void add_skewlets(const Candidate& track, const Row& inner, const Row& outer,
                                Median& slopes) const {
    const Crossings in = track.circle.cross_row(inner.normal, inner.distance);
    const Crossings out = track.circle.cross_row(outer.normal, outer.distance);
    if (!in.exist || !out.exist) return;
    const float height = mul(0.5f, inner.distance + outer.distance);
    const float sweep = mul(kHalfLength, fabsf(inner.skew)) + kReach;
    const int end_a = inner.tube_from(in.outward + sweep);
    for (int a = inner.tube_from(in.outward - sweep); a < end_a; ++a) {
      if (hits_in(index, a, track.window()).empty()) continue;

      // The skews are opposite, so a skewlet is midway between the positions of its tubes.
      const float mirrored = in.outward + out.outward - inner.position_of(a);
      const int end_b = outer.tube_from(mirrored + 2 * kReach);
      for (int b = outer.tube_from(mirrored - 2 * kReach); b < end_b; ++b) {
        if (hits_in(index, b, track.window()).empty()) continue;
        const Point skewlet{height, mul(0.5f, inner.position_of(a) + outer.position_of(b))};

        // A slanting track moves along the rows between the two. Each cm of that would pass for 10 cm of z.
        const float gap = (outer.position_of(b) - inner.position_of(a)) - (out.outward - in.outward);
        const float z = kZCentre + gap / (inner.skew - outer.skew);
        slopes.add(z / track.circle.arc_length(length(skewlet)));
      }
    }
  }
};

}  // namespace tracks
