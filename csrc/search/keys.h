// Compares numbers of any two dtypes by their true values.
//
// Every search works on the ordered keys (core/key_order.h) of one of its two arrays, so kernels are compiled
// once for each width. A number of the other array is replaced by a neighbour in the first one's dtype, and
// by the side of that neighbour on which it lies. No common dtype is needed, and int64 and float64 have none.
#pragma once

#include <cmath>

#include "core/key_order.h"
#include "search/api.h"

namespace gpuops::search {

// A value of some dtype, such that no other value of that dtype lies between it and a given number.
struct Neighbour {
  uint64_t bits;
  int side;  // -1 if the number is less than its neighbour, 1 if it is greater, and 0 if they tie.
};

namespace detail {

template <class T>
GPUOPS_HD int side_of(T number, T neighbour) {
  return (number > neighbour) - (number < neighbour);
}

GPUOPS_HD __int128 integer_of(DType dtype, uint64_t bits) {
  if (!is_signed_integer(dtype)) return dtype == DType::kBool ? bits != 0 : bits;
  const int spare_bits = 64 - 8 * width_of(dtype);
  return int64_t(bits << spare_bits) >> spare_bits;
}

GPUOPS_HD Neighbour float_neighbour(DType target, DType source, uint64_t bits) {
  const double number = decode<double>(source, bits);
  const uint64_t nearest = target == DType::kFloat64   ? bit_cast<uint64_t>(number)
                           : target == DType::kFloat32 ? bit_cast<uint32_t>(float(number))
                           : target == DType::kFloat16 ? Float16(float(number)).bits
                                                       : BFloat16(float(number)).bits;
  const double neighbour = decode<double>(target, nearest);
  const bool may_be_rounded = !is_float(source) && std::fabs(number) >= 0x1p53;
  if (number != neighbour || !may_be_rounded) return {nearest, side_of(number, neighbour)};
  return {nearest, side_of(integer_of(source, bits), __int128(neighbour))};
}

GPUOPS_HD Neighbour integer_neighbour(DType target, DType source, uint64_t bits) {
  const int value_bits = target == DType::kBool ? 1 : 8 * width_of(target) - is_signed_integer(target);
  const uint64_t greatest = UINT64_MAX >> (64 - value_bits);
  const int64_t least = is_signed_integer(target) ? ~greatest : 0;
  if (!is_float(source)) {
    const __int128 number = integer_of(source, bits), neighbour = clamp(number, least, greatest);
    return {uint64_t(neighbour), side_of(number, neighbour)};
  }
  // Both limits are powers of two or 0, and so are exact as doubles. NaN is above the upper one.
  const double number = decode<double>(source, bits), whole = std::trunc(number);
  if (!(number < 2 * double(greatest / 2 + 1))) return {greatest, 1};
  if (number < double(least)) return {uint64_t(least), -1};
  return {number < 0 ? uint64_t(int64_t(whole)) : uint64_t(whole), side_of(number, whole)};
}

}  // namespace detail

// `bits` are those of a number of the dtype `source`.
inline GPUOPS_COLD Neighbour neighbour_in(DType target, DType source, uint64_t bits) {
  return is_float(target) ? detail::float_neighbour(target, source, bits)
                          : detail::integer_neighbour(target, source, bits);
}

GPUOPS_HD uint64_t bits_at(const Array& array, int width, int64_t index) {
  return width == 4   ? static_cast<const uint32_t*>(array.data)[index]
         : width == 8 ? static_cast<const uint64_t*>(array.data)[index]
         : width == 2 ? static_cast<const uint16_t*>(array.data)[index]
                      : static_cast<const uint8_t*>(array.data)[index];
}

// The ordered keys of one dtype. Those of a narrow dtype lie in the top bits of their words.
template <class Bits>
class Keys {
 public:
  using Word = Register<Bits>;
  static constexpr int kShift = 8 * (sizeof(Word) - sizeof(Bits));

  explicit Keys(DType dtype) : order_(dtype, false), has_nan_(is_float(dtype)) {}

  GPUOPS_HD Word operator()(Bits bits) const { return order_(Word(bits) << kShift); }
  GPUOPS_HD bool is_nan(Bits bits) const { return has_nan_ && (*this)(bits) == order_.of_nan(); }

 private:
  TopAlignedOrder<Word> order_;
  bool has_nan_;
};

}  // namespace gpuops::search
