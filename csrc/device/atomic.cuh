// Atomics on the fixed-width types, which CUDA overloads only under other names.
#pragma once

#include "core/range.h"
#include "device/warp/reduce.cuh"

namespace gpuops {

template <class T>
using AtomicWord = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;

template <class T>
__device__ __forceinline__ T atomic_add(T* address, std::type_identity_t<T> value) {
  if constexpr (std::is_integral_v<T>) {
    return atomicAdd(reinterpret_cast<AtomicWord<T>*>(address), AtomicWord<T>(value));
  } else {
    return atomicAdd(address, value);
  }
}

template <class T>
__device__ __forceinline__ void atomic_or(T* address, std::type_identity_t<T> bits) {
  atomicOr(reinterpret_cast<AtomicWord<T>*>(address), AtomicWord<T>(bits));
}

// The compiler would share an atomicAdd among the warp, and so wait for its result at once.
__device__ __forceinline__ uint32_t take_ticket(uint32_t* counter) {
  return atomicInc(counter, UINT32_MAX - 1);
}

// Most candidates lose, and a load that shows it is far cheaper than a contended atomic.
__device__ __forceinline__ void atomic_max(uint64_t* address, uint64_t value) {
  if (value > load_relaxed(address)) atomicMax(reinterpret_cast<unsigned long long*>(address), value);
}

template <class Float>
__device__ __forceinline__ void publish_extremes(SharedExtremes* shared, Extremes<Float> seen) {
  const SharedExtremes encoded = SharedExtremes::of(seen);
  atomic_max(&shared->negated_least, encoded.negated_least);
  atomic_max(&shared->greatest, encoded.greatest);
}

struct MergeExtremes {
  static constexpr bool kCommutes = true;
  template <class Float>
  __device__ Extremes<Float> operator()(Extremes<Float> a, Extremes<Float> b) const {
    return a.merge(b), a;
  }
};

// The same for a whole warp, whose lanes have looked at one row.
template <class Float>
__device__ __forceinline__ void publish_warp_extremes(SharedExtremes* shared, Extremes<Float> seen) {
  seen = warp_reduce(seen, MergeExtremes{});
  if (lane_index() == 0) publish_extremes(shared, seen);
}

}  // namespace gpuops
