// Views of the finder's structures of arrays. Their fields are those of the tuples in kernels.py, in order.
#pragma once

#include "circle.h"

namespace tracks {

constexpr int kSectors = 6, kLayers = 26, kNeighbours = 6;
constexpr int kFirstSkewedLayer = 8, kSkewedLayers = 8;
constexpr int64_t kDriftNs = 200;

HOST_DEVICE bool is_axial(int layer) {
  return layer < kFirstSkewedLayer || layer >= kFirstSkewedLayer + kSkewedLayers;
}

// The tubes of one layer in one sector.
struct Row {
  Point normal;
  float distance, start, pitch, skew;
  int first_tube, end_tube;

  HOST_DEVICE float position_of(int tube) const { return start + mul(tube - first_tube, pitch); }

  // The first tube at or after a position, or end_tube. Infinity and NaN give a tube in range too.
  HOST_DEVICE int tube_from(float position) const {
    return first_tube + int(fminf(fmaxf(ceilf((position - start) / pitch), 0), end_tube - first_tube));
  }
};

struct Detector {
  const float *x, *y, *normal_x, *normal_y, *distance, *pitch, *skew, *row_start;
  const int32_t *row_first_tube, *neighbours, *pivot;

  HOST_DEVICE Point centre(int tube) const { return {x[tube], y[tube]}; }
  HOST_DEVICE Point normal(int sector) const { return {normal_x[sector], normal_y[sector]}; }

  HOST_DEVICE Row row(int sector, int layer) const {
    const int i = sector * kLayers + layer;
    return {normal(sector), distance[layer],   row_start[i],         pitch[layer],
            skew[layer],    row_first_tube[i], row_first_tube[i + 1]};
  }
};

// Both ends are inside.
struct Window {
  int64_t first, last;
};

struct TubeIndex {
  const int64_t *offsets, *times;

  HOST_DEVICE int64_t time(int64_t slot) const { return times[slot]; }
};

struct Slots {
  int64_t begin, end;

  HOST_DEVICE bool empty() const { return begin == end; }
};

// A tube's hits in a window. Dead time leaves room for very few, so only the first is found by bisection.
template <class Index>
HOST_DEVICE Slots hits_in(const Index& index, int tube, Window window) {
  const int64_t end_of_tube = index.offsets[tube + 1];
  int64_t begin = index.offsets[tube];
  for (int64_t count = end_of_tube - begin; count > 0;) {
    const int64_t half = count >> 1;
    const bool is_early = index.time(begin + half) < window.first;
    begin += is_early ? count - half : 0;
    count = half;
  }
  int64_t end = begin;
  while (end < end_of_tube && index.time(end) <= window.last) ++end;
  return {begin, end};
}

struct Triplets {
  int64_t count;
  const int64_t* time;
  const float *x, *y;
  const int32_t* pivot;

  HOST_DEVICE Point point(int64_t i) const { return {x[i], y[i]}; }
};

struct Candidate {
  int64_t early, late;
  Circle circle;

  // The event was within a drift time before both triplets, and its hits are within one after it.
  HOST_DEVICE Window window() const { return {late - kDriftNs, early + kDriftNs}; }
};

struct Candidates {
  const int64_t *early, *late;
  const float *curvature, *direction_x, *direction_y;

  HOST_DEVICE Candidate operator[](int64_t i) const {
    return {early[i], late[i], {curvature[i], {direction_x[i], direction_y[i]}}};
  }
};

}  // namespace tracks
