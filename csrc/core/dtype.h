// Element types, and dispatch on them.
#pragma once

#include "core/common.h"

namespace gpuops {

enum class DType {
  kBool,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

// Any nonzero byte is true, which C++'s bool does not promise.
struct Bool {
  uint8_t byte;

  GPUOPS_HD operator int() const { return byte != 0; }
};

struct Float16 {
  uint16_t bits;

  Float16() = default;

  GPUOPS_HD explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const uint32_t word = bit_cast<uint32_t>(value), magnitude = word & 0x7fffffff;
    // Adding 0.5 leaves a subnormal result, rounded, in the low bits.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) - 0x3f000000;
    const uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const uint32_t finite = magnitude < 113u << 23 ? subnormal : min(normal, 0x7c00);
    bits = (word >> 16 & 0x8000) | (magnitude > 0x7f800000 ? 0x7e00 : finite);
#endif
  }

  GPUOPS_HD operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const uint32_t magnitude = bits & 0x7fff;
    const uint32_t subnormal = bit_cast<uint32_t>(float(int(magnitude)) * 0x1p-24f);
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224u << 23 : 112u << 23);
    return bit_cast<float>(uint32_t(bits & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
#endif
  }
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  GPUOPS_HD explicit BFloat16(float value) {
    const uint32_t word = bit_cast<uint32_t>(value);
    bits = value != value ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }

  GPUOPS_HD operator float() const { return bit_cast<float>(uint32_t(bits) << 16); }
};

template <class T>
constexpr bool kIsHalfFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
constexpr bool kIsFloat = kIsHalfFloat<T> || std::is_floating_point_v<T>;

// Calls `f` with a value of the C++ type that `dtype` names. Take it as `[&]<class T>(T) { ... }`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
GPUOPS_HD auto visit_dtype(DType dtype, F&& f) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return f(Bool{});
    case DType::kUInt8: return f(uint8_t{});
    case DType::kUInt16: return f(uint16_t{});
    case DType::kUInt32: return f(uint32_t{});
    case DType::kUInt64: return f(uint64_t{});
    case DType::kInt8: return f(int8_t{});
    case DType::kInt16: return f(int16_t{});
    case DType::kInt32: return f(int32_t{});
    case DType::kInt64: return f(int64_t{});
    case DType::kFloat16: return f(Float16{});
    case DType::kBFloat16: return f(BFloat16{});
    case DType::kFloat32: return f(float{});
    default: return f(double{});
  }
  // clang-format on
}

// The same for a dtype that is known to be a float.
template <class F>
void visit_float_dtype(DType dtype, F&& f) {
  if (dtype == DType::kFloat16) return f(Float16{});
  if (dtype == DType::kBFloat16) return f(BFloat16{});
  return dtype == DType::kFloat32 ? f(float{}) : f(double{});
}

// The same for code that only moves bits, which then has four instantiations in place of thirteen.
template <class F>
auto visit_width(int bytes, F&& f) {
  return bytes == 1 ? f(uint8_t{}) : bytes == 2 ? f(uint16_t{}) : bytes == 4 ? f(uint32_t{}) : f(uint64_t{});
}

GPUOPS_HD int width_of(DType dtype) {
  return visit_dtype(dtype, [](auto element) { return int(sizeof(element)); });
}

GPUOPS_HD bool is_float(DType dtype) { return dtype >= DType::kFloat16; }
GPUOPS_HD bool is_signed_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }

// The value of the element that has these bits.
template <class Value>
GPUOPS_HD Value decode(DType dtype, uint64_t bits) {
  return visit_dtype(dtype, [&]<class T>(T) { return Value(bit_cast<T>(Unsigned<sizeof(T)>(bits))); });
}

// Reads an element whose type is known only at run time.
template <class Value>
GPUOPS_HD Value read_as(DType dtype, const void* data, int64_t index) {
  return visit_dtype(dtype, [&]<class T>(T) { return Value(static_cast<const T*>(data)[index]); });
}

}  // namespace gpuops
