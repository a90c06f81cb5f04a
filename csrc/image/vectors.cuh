// Moves vectors of samples that may be misaligned or cut short, as the rows of most image sizes are.
#pragma once

#include "device/warp/lanes.cuh"

namespace gpuops::image {

// Narrow samples travel as whole words, so that they take few registers.
template <class T, int N>
using WordsOf = Vec<uint32_t, sizeof(T) * N / 4>;

// Samples from the `count`th on are 0.
template <int N, class T>
__device__ __forceinline__ WordsOf<T, N> load_words(const T* samples, int count = N) {
  using Words = WordsOf<T, N>;
  if (count >= N && is_aligned(samples, alignof(Words))) return *reinterpret_cast<const Words*>(samples);
  Vec<T, N> vector;
#pragma unroll
  for (int i = 0; i < N; ++i) vector[i] = i < count ? samples[i] : T{};
  return bit_cast<Words>(vector);
}

template <class T, int kWords>
__device__ __forceinline__ void store_words(T* samples, const Vec<uint32_t, kWords>& words,
                                            int count = INT32_MAX) {
  using Words = Vec<uint32_t, kWords>;
  constexpr int N = sizeof(Words) / sizeof(T);
  if (count >= N && is_aligned(samples, alignof(Words))) {
    *reinterpret_cast<Words*>(samples) = words;
    return;
  }
  const auto vector = bit_cast<Vec<T, N>>(words);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i < count) samples[i] = vector[i];
  }
}

template <class T, int N>
__device__ __forceinline__ void store_vector(T* samples, const Vec<T, N>& vector, int count = N) {
  store_words(samples, bit_cast<WordsOf<T, N>>(vector), count);
}

// Sample `i` of packed words, in one instruction.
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

// Byte `kByte` of each of four words.
template <int kByte>
__device__ __forceinline__ uint32_t gather_bytes(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  constexpr int kPair = 0x40 + 0x11 * kByte;
  return __byte_perm(__byte_perm(a, b, kPair), __byte_perm(c, d, kPair), 0x5410);
}

}  // namespace gpuops::image
