// From hits to triplets, and from pairs of triplets to circles.
#pragma once

#include "tables.h"

namespace tracks {

// For each hit: a hit in a pivot layer, with hits in two of its neighbours, makes a triplet at their mean.
struct MakeTriplets {
  Detector detector;
  TubeIndex index;
  const int64_t* time;
  const int32_t* tube;
  bool* is_triplet;
  float *x, *y;
  int32_t* pivot;

  HOST_DEVICE void operator()(int64_t hit) const {
    const int own = tube[hit], level = detector.pivot[own];
    const Window window{time[hit] - kDriftNs, time[hit] + kDriftNs};
    Point sum = detector.centre(own);
    int tubes = 1;
    for (int side = 0; level >= 0 && side < kNeighbours; ++side) {
      const int neighbour = detector.neighbours[own * kNeighbours + side];
      if (neighbour < 0 || hits_in(index, neighbour, window).empty()) continue;
      sum = sum + detector.centre(neighbour);
      ++tubes;
    }
    const Point mean = sum / tubes;
    is_triplet[hit] = tubes >= 3;
    x[hit] = mean.x;
    y[hit] = mean.y;
    pivot[hit] = level;
  }
};

// The next triplet after `previous` that pairs with the earlier triplet `first`, or -1. Angles are compared
// by their cosines, which know no seam in azimuth.
HOST_DEVICE int64_t next_partner(const Triplets& triplets, int64_t first, int64_t previous) {
  constexpr float kCos10 = 0.98480775f, kCos45 = 0.70710678f, kCos25 = 0.90630779f;
  const Point a = triplets.point(first);
  const int64_t last_time = triplets.time[first] + kDriftNs;
  for (int64_t other = previous + 1; other < triplets.count && triplets.time[other] <= last_time; ++other) {
    if (triplets.pivot[other] == triplets.pivot[first]) continue;
    const int levels = triplets.pivot[other] + triplets.pivot[first];
    const float cosine = levels == 0 + 1 ? kCos10 : levels == 0 + 2 ? kCos45 : kCos25;
    const Point b = triplets.point(other);
    if (dot(a, b) >= mul(cosine, sqrtf(mul(dot(a, a), dot(b, b))))) return other;
  }
  return -1;
}

// For each triplet.
struct CountPartners {
  Triplets triplets;
  int32_t* counts;

  HOST_DEVICE void operator()(int64_t first) const {
    int count = 0;
    for (int64_t other = first; (other = next_partner(triplets, first, other)) >= 0;) ++count;
    counts[first] = count;
  }
};

// For each pair, given as its first triplet and the rank of the second among that one's partners.
struct MakeCircles {
  Triplets triplets;
  const int64_t *first, *rank;
  int64_t *early, *late;
  float *curvature, *direction_x, *direction_y;

  HOST_DEVICE void operator()(int64_t pair) const {
    const int64_t a = first[pair];
    int64_t b = a;
    for (int64_t passed = 0; passed <= rank[pair]; ++passed) b = next_partner(triplets, a, b);
    const bool is_inner = triplets.pivot[a] < triplets.pivot[b];
    const Circle circle = Circle::through(triplets.point(is_inner ? a : b), triplets.point(is_inner ? b : a));
    early[pair] = triplets.time[a];
    late[pair] = triplets.time[b];
    curvature[pair] = circle.curvature;
    direction_x[pair] = circle.direction.x;
    direction_y[pair] = circle.direction.y;
  }
};

}  // namespace tracks
