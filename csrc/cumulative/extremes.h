// Running minima and maxima. Both are a maximum of ordered keys, so one kernel serves both, for every dtype
// of a width.
#pragma once

#include "core/key_order.h"
#include "cumulative/api.h"
#include "scan/types.h"

namespace gpuops::cumulative {

// Flipping these bits reverses the order of elements. It negates a float, and so leaves the NaNs greatest.
template <class Bits>
Bits reversing_bits(DType dtype) {
  return is_float(dtype) ? Bits(KeyOrder<Bits>::kTopBit) : Bits(~Bits(0));
}

// The least key is 0, which is the identity of Maximum. It belongs to the dtype's worst value, such as -inf.
template <class Bits>
class ExtremeTypes : public scan::BasicTypes<Maximum, Bits, Bits, Register<Bits>> {
 public:
  static constexpr bool kLiftsInBatches = true;
  template <class Key>
  using Of = ExtremeTypes<Key>;

  // The elements are their own keys.
  GPUOPS_HD ExtremeTypes() : order_(DType::kUInt64) {}

  ExtremeTypes(DType dtype, bool is_min)
      : order_(dtype), flip_(is_min ? reversing_bits<Bits>(dtype) : 0), is_bool_(dtype == DType::kBool) {}

  GPUOPS_HD Register<Bits> lift(Bits bits) const { return order_(bits ^ flip_); }

  GPUOPS_HD Bits lower(Register<Bits> key) const {
    const Bits bits = order_.bits_of(key) ^ flip_;
    return sizeof(Bits) == 1 && is_bool_ ? bits != 0 : bits;  // Any byte but 0 is true.
  }

 private:
  ReversibleOrder<Bits> order_;
  Bits flip_ = 0;
  bool is_bool_ = false;
};

struct Extremes {
  bool is_min;

  template <class F>
  void visit(const Scan& scan, F&& f) const {
    visit_width(width_of(scan.input_dtype),
                [&]<class Bits>(Bits) { f(ExtremeTypes<Bits>(scan.input_dtype, is_min)); });
  }
};

}  // namespace gpuops::cumulative
