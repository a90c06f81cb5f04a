// Tools for kernels that move samples in vectors of packed words.
#pragma once

#include "device/partial_vectors.cuh"
#include "device/warp/lanes.cuh"
#include "image/api.h"

namespace gpuops::image {

// Returns sample `i` of packed words, in one instruction.
template <class T, int kWords>
__device__ __forceinline__ auto sample_of(const Vec<uint32_t, kWords>& words, int i) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    return __byte_perm(words[i / 4], 0, 0x4440 + i % 4);
  } else if constexpr (std::is_same_v<T, uint16_t>) {
    return __byte_perm(words[i / 2], 0, i % 2 ? 0x4432 : 0x4410);
  } else {
    return bit_cast<Vec<T, kWords * 4 / sizeof(T)>>(words)[i];
  }
}

// Packs byte `kByte` of each of four words into one.
template <int kByte>
__device__ __forceinline__ uint32_t gather_bytes(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  constexpr int kPair = 0x40 + 0x11 * kByte;
  return __byte_perm(__byte_perm(a, b, kPair), __byte_perm(c, d, kPair), 0x5410);
}

// The quickest kernels are compiled for planes, and for interleaved RGB and RGBA.
inline bool has_usual_stride(const Images& images) {
  return images.pixel_stride() == 1 || images.pixel_stride() == 3 || images.pixel_stride() == 4;
}

// Calls `f` with such a pixel stride as a std::integral_constant.
template <class F>
void visit_usual_stride(int stride, F&& f) {
  if (stride == 3) return f(std::integral_constant<int, 3>{});
  return stride == 4 ? f(std::integral_constant<int, 4>{}) : f(std::integral_constant<int, 1>{});
}

}  // namespace gpuops::image
