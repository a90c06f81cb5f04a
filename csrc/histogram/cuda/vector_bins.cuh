// Finds the bins of a vector of values, with the choice of bin rule made outside the loop.
#pragma once

#include "core/bin_rule.h"

namespace gpuops::histogram {

// Even bins that are known to be regular, or else refinable. A loop over these has no branch and no call, and
// so spills nothing.
template <class Edge, bool kAreRegular>
struct QuickBins {
  using Value = Edge;
  EvenBins<Edge> bins;

  __device__ int bin_of(Edge x) const { return kAreRegular ? bins.regular_bin(x) : bins.refined_bin(x); }
};

// Calls `f` with the quickest form of `bins`. A loop for refinable bins takes more registers, which only some
// kernels can spare.
template <bool kMayRefine = false, class Bins, class F>
__device__ __forceinline__ void visit_quickest(const Bins& bins, F f) {
  if constexpr (requires { bins.is_regular(); }) {
    using Edge = typename Bins::Value;
    if (bins.is_regular()) return f(QuickBins<Edge, true>{bins});
    if constexpr (kMayRefine && sizeof(Edge) == 4) {
      if (bins.is_refinable()) return f(QuickBins<Edge, false>{bins});
    }
  }
  f(bins);
}

// Calls `add(i, bin)` for each value that has a bin, and whose bit is set in `kept`. `bins` come from
// visit_quickest.
template <class Bins, class T, int N, class Add>
__device__ __forceinline__ void for_each_bin(const Bins& bins, const Vec<T, N>& values, uint32_t kept,
                                             Add add) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const auto x = typename Bins::Value(values[i]);
    const bool is_kept = kept >> i & 1;
    if constexpr (requires { bins.bins; }) {
      if (const int bin = bins.bin_of(x); is_kept & bins.bins.contains(x)) add(i, bin);
    } else if constexpr (requires { bins.is_regular(); }) {
      if (is_kept && bins.contains(x)) add(i, Bins::searched_bin(bins, x));
    } else {
      if (const int bin = bins(x); is_kept && bin != kNoBin) add(i, bin);
    }
  }
}

}  // namespace gpuops::histogram
