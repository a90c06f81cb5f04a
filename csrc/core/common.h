// Small tools for code that compiles for both host and device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define GPUOPS_HD __host__ __device__ __forceinline__
#define GPUOPS_COLD __host__ __device__ __noinline__
#else
#define GPUOPS_HD inline __attribute__((always_inline))
#define GPUOPS_COLD __attribute__((noinline))
#endif

// Unrolls the next loop in device code.
#ifdef __CUDA_ARCH__
#define GPUOPS_UNROLL _Pragma("unroll")
#else
#define GPUOPS_UNROLL
#endif

namespace gpuops {

// Unlike std::min these take values, so device code may pass them constexpr variables. The first argument
// decides the type.
template <class T>
GPUOPS_HD constexpr T min(T a, std::type_identity_t<T> b) {
  return b < a ? b : a;
}

template <class T>
GPUOPS_HD constexpr T max(T a, std::type_identity_t<T> b) {
  return a < b ? b : a;
}

template <class T>
GPUOPS_HD constexpr T clamp(T value, std::type_identity_t<T> low, std::type_identity_t<T> high) {
  return min(max(value, low), high);
}

template <class T>
GPUOPS_HD constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return (a + b - 1) / b;
}

template <class T>
GPUOPS_HD constexpr T round_up(T a, std::type_identity_t<T> multiple) {
  return ceil_div(a, multiple) * multiple;
}

template <class To, class From>
GPUOPS_HD To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

template <size_t kBytes>
using Unsigned = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<kBytes == 2, uint16_t, std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;

// N elements that load and store as one.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vec {
  static constexpr int kSize = N;
  T elements[N];

  GPUOPS_HD T& operator[](int i) { return elements[i]; }
  GPUOPS_HD const T& operator[](int i) const { return elements[i]; }
};

// A unit of 1 to 16 bytes that only moves.
template <size_t kBytes>
using Unit = std::conditional_t<kBytes == 16, Vec<uint32_t, 4>, Unsigned<kBytes>>;

// The widest access that a GPU thread can make.
constexpr int kVectorBytes = 16;

template <class T>
using FullVec = Vec<T, kVectorBytes / sizeof(T)>;

GPUOPS_HD bool is_aligned(const void* pointer, size_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

// Calls `f` with the widest Unit in which rows of `row_bytes`, from `rows` on, can be read.
template <class F>
void visit_unit(const void* rows, int64_t row_bytes, F&& f) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(rows) | row_bytes;
  bits & 1   ? f(Unit<1>{})
  : bits & 2 ? f(Unit<2>{})
  : bits & 4 ? f(Unit<4>{})
  : bits & 8 ? f(Unit<8>{})
             : f(Unit<16>{});
}

// Calls `f` with std::true_type or std::false_type, to make a template argument of a flag.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
GPUOPS_HD void visit_flag(bool flag, F&& f) {
  flag ? f(std::true_type{}) : f(std::false_type{});
}

}  // namespace gpuops
