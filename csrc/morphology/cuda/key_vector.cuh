// The 16 bytes of keys that a thread works on at once, each from a line of its own.
#pragma once

#include "device/partial_vectors.cuh"
#include "morphology/cuda/window_maxima.cuh"
#include "morphology/keys.h"

namespace gpuops::morphology {

// The key of a byte is the byte with some bits inverted, so one operation converts four, in either direction.
template <class ByteOrder>
__device__ __forceinline__ uint32_t convert_bytes(uint32_t bytes, const ByteOrder& order) {
  return bytes ^ order(0) * 0x01010101u;
}

// Keys of one or two bytes are held as pairs of 16 bits, which Hopper compares in one instruction.
template <class T>
struct KeyVector {
  static constexpr bool kHasPairs = sizeof(T) < 4;
  static constexpr int kWords = FullVec<Register<T>>::kSize, kLanes = kHasPairs ? 2 * kWords : kWords;
  using Elements = WordsOf<T, kLanes>;

  FullVec<Register<T>> words;

  __device__ __forceinline__ static KeyVector load(const T* aligned, Order<T> order) {
    const Elements elements = *reinterpret_cast<const Elements*>(aligned);
    if constexpr (sizeof(T) == 1) {
      const uint32_t low = convert_bytes(elements[0], order), high = convert_bytes(elements[1], order);
      return {{__byte_perm(low, 0, 0x4140), __byte_perm(low, 0, 0x4342), __byte_perm(high, 0, 0x4140),
               __byte_perm(high, 0, 0x4342)}};
    } else {
      return bit_cast<KeyVector>(elements).converted(order);
    }
  }

  __device__ __forceinline__ void store(T* aligned, Order<T> order) const {
    Elements& elements = *reinterpret_cast<Elements*>(aligned);
    if constexpr (sizeof(T) == 1) {
      elements = {convert_bytes(__byte_perm(words[0], words[1], 0x6420), order),
                  convert_bytes(__byte_perm(words[2], words[3], 0x6420), order)};
    } else {
      elements = bit_cast<Elements>(converted([&](T key) { return order.bits_of(key); }));
    }
  }

  // Returns one lane of each of kLanes vectors, which is a row of their transpose.
  __device__ __forceinline__ static KeyVector across(const KeyVector* vectors, int lane) {
    KeyVector result;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if constexpr (kHasPairs) {
        result.words[i] = __byte_perm(vectors[2 * i].words[lane / 2], vectors[2 * i + 1].words[lane / 2],
                                      lane % 2 ? 0x7632 : 0x5410);
      } else {
        result.words[i] = vectors[i].words[lane];
      }
    }
    return result;
  }

  friend __device__ __forceinline__ KeyVector greater(KeyVector a, const KeyVector& b) {
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      a.words[i] = kHasPairs ? __vmaxu2(a.words[i], b.words[i]) : max(a.words[i], b.words[i]);
    return a;
  }

  template <class Convert>
  __device__ __forceinline__ KeyVector converted(Convert convert) const {
    KeyVector result;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      result.words[i] = convert(T(words[i]));
      if constexpr (kHasPairs)
        result.words[i] = __byte_perm(result.words[i], convert(T(words[i] >> 16)), 0x5410);
    }
    return result;
  }
};

}  // namespace gpuops::morphology
