// Floats as the kernels of this family store them. The two 16-bit formats share their kernels, which halves
// the time to compile those, and costs two instructions for each conversion.
#pragma once

#include "device/rounding.cuh"

namespace gpuops::cumulative {

// The stored type is the type to compute in.
template <class Stored>
struct Format {
  using Value = Stored;

  __device__ Value widen(Stored element) const { return element; }
  __device__ Stored narrow(Value value) const { return value; }
};

template <>
struct Format<uint16_t> {
  using Value = float;

  bool is_bfloat;

  __device__ float widen(uint16_t bits) const {
    return is_bfloat ? float(bit_cast<BFloat16>(bits)) : float(bit_cast<Float16>(bits));
  }

  __device__ uint16_t narrow(float value) const {
    return is_bfloat ? rounded_to<BFloat16>(value).bits : rounded_to<Float16>(value).bits;
  }
};

template <class Stored>
using ValueOf = typename Format<Stored>::Value;

// Calls `f` with the Format of a float dtype. Take it as `[&]<class Stored>(Format<Stored> format) { ... }`.
template <class F>
void visit_format(DType dtype, F&& f) {
  dtype == DType::kFloat64   ? f(Format<double>{})
  : dtype == DType::kFloat32 ? f(Format<float>{})
                             : f(Format<uint16_t>{dtype == DType::kBFloat16});
}

}  // namespace gpuops::cumulative
