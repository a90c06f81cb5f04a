// Each probe runs one shared primitive, on tensors that test_primitives.py makes and then checks.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/context.h"

namespace probes {

using namespace gpuops;

struct Arguments {
  std::vector<void*> tensors;
  std::vector<int64_t> numbers;

  template <class T>
  T* as(int tensor) const {
    return static_cast<T*>(tensors.at(tensor));
  }
};

using Probes = std::map<std::string, std::function<void(Context&, const Arguments&)>>;

// Of this backend.
Probes all_probes();

// A statistic of a window: how many pairs of its elements have one code, above how many have the code
// `counted`.
struct Pairs {
  using Result = int64_t;
  uint32_t counted;

  GPUOPS_HD int step(int count) const { return count; }

  template <class CountOf>
  GPUOPS_HD int64_t result(int64_t sum, CountOf count_of) const {
    return sum << 16 | count_of(counted);
  }
};

}  // namespace probes
