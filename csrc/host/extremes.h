// The least and greatest finite values of an array.
#pragma once

#include "core/range.h"

namespace gpuops {

// Compilers will not reorder a float reduction, so the vector lanes are written out.
template <class Float>
Extremes<Float> extremes_of(const Float* values, int64_t count) {
  constexpr int kLanes = 32;
  constexpr Float kInfinity = std::numeric_limits<Float>::infinity();
  Extremes<Float> seen;
  int64_t done = 0;
  if (count >= kLanes) {
    Float least[kLanes], greatest[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) least[lane] = kInfinity, greatest[lane] = -kInfinity;
    for (; done + kLanes <= count; done += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const Float x = values[done + lane];
        least[lane] = min(least[lane], is_finite(x) ? x : kInfinity);
        greatest[lane] = max(greatest[lane], is_finite(x) ? x : -kInfinity);
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) seen.merge({least[lane], greatest[lane]});
  }
  for (; done < count; ++done) seen.add(values[done]);
  return seen;
}

}  // namespace gpuops
