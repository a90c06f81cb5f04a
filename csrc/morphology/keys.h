// Makes every erosion and dilation the same problem: the maximum of unsigned keys. An erosion only inverts
// the keys. Kernels are therefore compiled once for each width, and the key 0 never changes a result.
#pragma once

#include "core/key_order.h"
#include "morphology/api.h"

namespace gpuops::morphology {

template <class Bits>
class Order {
 public:
  explicit Order(const Filter& filter) : rising_(filter.dtype), flip_(filter.is_dilation ? 0 : ~Bits(0)) {}

  GPUOPS_HD Bits operator()(Bits bits) const { return rising_(bits) ^ flip_; }
  GPUOPS_HD Bits bits_of(Bits key) const { return rising_.bits_of(key ^ flip_); }

 private:
  ReversibleOrder<Bits> rising_;
  Bits flip_;
};

// A box always holds its centre, but a footprint may cover nothing of the image, and then gives the key 0. In
// an erosion that would be a NaN or a stray byte, where infinity or true is wanted.
template <class Bits>
class FootprintOrder {
 public:
  explicit FootprintOrder(const Filter& filter) : order_(filter), of_nothing_(order_.bits_of(0)) {
    if (filter.is_dilation) return;
    if (is_float(filter.dtype)) least_key_ = 1, of_nothing_ = infinity_bits(filter.dtype);
    if (filter.dtype == DType::kBool) of_nothing_ = 1;
  }

  // The NaN whose key would be 0 becomes another NaN.
  GPUOPS_HD Bits operator()(Bits bits) const { return max(order_(bits), sizeof(Bits) > 1 ? least_key_ : 0); }
  GPUOPS_HD Bits bits_of(Bits key) const { return key ? order_.bits_of(key) : of_nothing_; }

 private:
  Order<Bits> order_;
  Bits of_nothing_, least_key_ = 0;
};

}  // namespace gpuops::morphology
