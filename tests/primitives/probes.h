// A probe runs one shared primitive, on tensors that a test makes and then checks.
//
// Each idea has its probes in <idea>.cu or cpu_<idea>.cpp, and its tests in test_<idea>.py. The folder is
// built as an extension, which finds new files by itself, and a probe registers itself:
//
//   PROBE(twice) { launch<twice_kernel>(context, {1, 32}, a.as<int>(0), a.numbers[0], a.as<int>(1)); }
//
// A test calls it through the fixture `run`, in conftest.py.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/context.h"

namespace probes {

using namespace gpuops;

struct Arguments {
  std::vector<void*> tensors;  // The inputs, and then the outputs.
  std::vector<int64_t> numbers;

  template <class T>
  T* as(int tensor) const {
    return static_cast<T*>(tensors.at(tensor));
  }
};

// The probes of this backend, by name.
inline auto& all_probes() {
  static std::multimap<std::string, void (*)(Context&, const Arguments&)> probes;
  return probes;
}

}  // namespace probes

// Starts the definition of a probe, whose body sees `context` and the Arguments `a`.
#define PROBE(name)                                                                          \
  void name##_probe(Context&, const Arguments&);                                             \
  [[maybe_unused]] const auto name##_registered = all_probes().emplace(#name, name##_probe); \
  void name##_probe([[maybe_unused]] Context& context, const Arguments& a)
