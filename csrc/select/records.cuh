// What the GPU selects among: records, each an element's place in the order above its position in the row.
//
// A record is one unsigned integer, the least is the first, and no two of a row are equal. So ties need no
// code: a threshold between equal values divides them by position, and any order of work gives the stable
// result. A Word holds each half: 32 bits, or 64 for wide elements and for rows past 2^31.
#pragma once

#include "core/key_order.h"
#include "device/warp/lanes.cuh"

namespace gpuops::select {

template <class Word>
using Record = std::conditional_t<sizeof(Word) == 4, uint64_t, unsigned __int128>;

// Stands for an element that is masked, or beyond its row. It comes after every real record.
template <class Word>
constexpr Record<Word> kHidden = ~Record<Word>(0);

template <class Word>
__device__ __forceinline__ Record<Word> record_of(Word place, Word index) {
  return Record<Word>(place) << 8 * sizeof(Word) | index;
}

__device__ __forceinline__ uint32_t place_of(uint64_t record) { return record >> 32; }
__device__ __forceinline__ uint64_t place_of(unsigned __int128 record) { return record >> 64; }
__device__ __forceinline__ uint32_t index_of(uint64_t record) { return record; }
__device__ __forceinline__ uint64_t index_of(unsigned __int128 record) { return record; }

__device__ __forceinline__ int bit_width(uint64_t value) { return 64 - __clzll(value); }
__device__ __forceinline__ int bit_width(unsigned __int128 value) {
  return value >> 64 ? 64 + bit_width(uint64_t(value >> 64)) : bit_width(uint64_t(value));
}

// The records from `low` to `high`. By default, all real ones.
template <class Word>
struct Bracket {
  Record<Word> low = 0, high = kHidden<Word> - 1;

  __device__ bool holds(Record<Word> record) const { return record >= low & record <= high; }
};

// KeyOrder's order, for elements at the top of a Word, in three operations of the integer unit where KeyOrder
// takes seven. Selection does little else with most elements, and that unit would set its pace.
//
// A float's magnitude is added to infinity's, or taken from it. That ties the zeros, and sends the NaNs of
// both signs above twice infinity, where one minimum ties them. The products run on the otherwise idle
// multiplier.
template <class Word>
class Places {
 public:
  Places(DType dtype, bool descending) : dtype_(dtype), shift_(8 * (sizeof(Word) - width_of(dtype))) {
    const Word infinity = Word(KeyOrder<uint64_t>(dtype, false).infinity) << shift_;
    if (is_float(dtype)) magnitude_ = kTopBit - 1, float_sign_ = ~Word(0), zero_ = infinity;
    if (is_signed_integer(dtype)) zero_ = kTopBit;
    if (is_float(dtype) || dtype == DType::kBool) last_ = 2 * infinity + (Word(1) << shift_);
    if (descending) direction_ = flip_ = ~Word(0);
  }

  __device__ __forceinline__ Word operator()(Word top_bits) const {
    const Word sign = std::make_signed_t<Word>(top_bits) >> (8 * sizeof(Word) - 1);
    return min(sign * float_sign_ + (top_bits ^ (sign & magnitude_)) + zero_, last_) * direction_ + flip_;
  }

  // How far elements are shifted up. The bits of a place below that are all alike.
  GPUOPS_HD int shift() const { return shift_; }
  __device__ Word from_key(Word place_shifted_down) const {
    return (place_shifted_down ^ flip_) << shift_ ^ flip_;
  }

  // Meaningless unless the elements are floats.
  __device__ Word of_nan() const { return last_ ^ flip_; }

  // Whether elements of different bits share this place: zeros, NaNs, or true bytes.
  __device__ bool is_shared(Word place) const {
    return (place ^ flip_) == last_ | (place ^ flip_) == (magnitude_ ? zero_ : last_);
  }

  // The top bits of an element that has this place.
  __device__ __forceinline__ Word top_bits_at(Word place) const {
    const Word centred = (place ^ flip_) - zero_;
    return magnitude_ && centred >= kTopBit ? kTopBit - centred : centred;
  }

  __device__ double value_at(Word place) const {
    return decode<double>(dtype_, top_bits_at(place) >> shift_);
  }

 private:
  static constexpr Word kTopBit = KeyOrder<Word>::kTopBit;

  DType dtype_;
  int shift_;
  Word magnitude_ = 0, float_sign_ = 0, zero_ = 0, last_ = ~Word(0), direction_ = 1, flip_ = 0;
};

}  // namespace gpuops::select
