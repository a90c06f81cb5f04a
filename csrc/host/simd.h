// Compiles a loop twice, for AVX2 and for any CPU, and chooses at run time.
#pragma once

#include <cstdlib>
#include <string_view>

#include "core/common.h"

#ifdef __x86_64__
#define GPUOPS_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#endif

namespace gpuops {

constexpr int kCacheLineBytes = 64;

// ATEN_CPU_CAPABILITY=default selects the portable path, as it does in torch.
inline bool has_avx2() {
#ifdef GPUOPS_AVX2
  static const bool usable = [] {
    const char* wanted = std::getenv("ATEN_CPU_CAPABILITY");
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           !(wanted && std::string_view(wanted) == "default");
  }();
  return usable;
#else
  return false;
#endif
}

namespace detail {

#ifdef GPUOPS_AVX2
// `flatten` inlines the body, and all that it calls, into this function and so into its instruction set.
template <class Body>
GPUOPS_AVX2 __attribute__((flatten)) void run_with_avx2(const Body& body) {
  body();
}
#endif

}  // namespace detail

template <class Body>
void with_best_isa(const Body& body) {
#ifdef GPUOPS_AVX2
  if (has_avx2()) return detail::run_with_avx2(body);
#endif
  body();
}

}  // namespace gpuops
