// Searches of sorted data by one thread. device/warp/search.cuh has the search by a whole warp.
//
// Each takes `holds(index)`, which must be true up to some index and false from there on, and returns the
// first index at which it is false. They differ in what a step costs:
//
//   binary_search      takes the fewest probes. It suits the CPU, and data in shared memory or in a cache.
//   multiway_search    takes seven probes a step, and a third of the steps. It suits global memory, where a
//                      step waits as long for several loads as for one.
//   galloping_search   takes steps that depend on the answer alone, and so suits an answer near 0.
#pragma once

#include "core/common.h"

namespace gpuops {

template <class Index, class Holds>
GPUOPS_HD Index binary_search(Index count, Holds holds) {
  Index first = 0, end = count + 1;  // The answer lies in [first, end).
  while (end - first > 1) {
    const Index middle = first + (end - first) / 2;
    (holds(middle - 1) ? first : end) = middle;
  }
  return first;
}

template <class Holds>
GPUOPS_HD int64_t multiway_search(int64_t count, Holds holds) {
  constexpr int kWays = 8;
  int64_t held = 0;
  while (count > 0) {
    const int64_t step = count / kWays + 1;
    int passed = 0;
    GPUOPS_UNROLL
    for (int way = 1; way < kWays; ++way)
      passed += holds(held + min(way * step, count) - 1) & (way * step <= count);
    held += passed * step;
    count = min(count - passed * step, step - 1);
  }
  return held;
}

// `holds` must be true at 0, where it is not called, and must take any index.
template <class Holds>
GPUOPS_HD int64_t galloping_search(Holds holds) {
  int64_t last = 0, step = 1;
  while (holds(step)) step *= 16;
  while (step /= 2) last += holds(last + step) ? step : 0;
  return last + 1;
}

}  // namespace gpuops
