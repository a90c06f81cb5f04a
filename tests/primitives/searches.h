// What the probes of searches share. They look for keys in sorted values, as numpy's searchsorted does.
#pragma once

#include "core/search.h"
#include "probes.h"

namespace probes {

struct IsAtMost {
  const int64_t* sorted;
  int64_t count, key;

  GPUOPS_HD bool operator()(int64_t i) const { return i < count && sorted[i] <= key; }
};

// A galloping search must hold at 0, so for other keys it is not run, and the answer is 0.
GPUOPS_HD void search_each_way(IsAtMost holds, int64_t* found) {
  found[0] = binary_search(holds.count, holds);
  found[1] = multiway_search(holds.count, holds);
  found[2] = holds(0) ? galloping_search(holds) : 0;
}

}  // namespace probes
