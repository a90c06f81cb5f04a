// Atomics on the fixed-width types, which CUDA overloads only under other names.
#pragma once

#include "device/warp/lanes.cuh"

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

// Returns the counter's value and raises it by 1. The compiler would share an atomicAdd among the warp, and
// so wait for its result at once.
__device__ __forceinline__ uint32_t take_ticket(uint32_t* counter) {
  return atomicInc(counter, UINT32_MAX - 1);
}

// Most candidates lose, and a load that shows it is far cheaper than a contended atomic.
__device__ __forceinline__ void atomic_max(uint64_t* address, uint64_t value) {
  if (value > load_relaxed(address)) atomicMax(reinterpret_cast<unsigned long long*>(address), value);
}

}  // namespace gpuops
