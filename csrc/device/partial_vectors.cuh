// Loads and stores of vectors that may be misaligned or cut short, as in the rows of most images. A vector
// that is whole and aligned moves in one access, and any other moves element by element.
#pragma once

#include "core/common.h"

namespace gpuops {

// Narrow elements are held packed in words, so that they take few registers.
template <class T, int N>
using WordsOf = Vec<uint32_t, sizeof(T) * N / 4>;

// Reads only the first `count` elements, and gives 0 for the others.
template <int N, class T>
__device__ __forceinline__ WordsOf<T, N> load_words(const T* elements, int count = N) {
  using Words = WordsOf<T, N>;
  if (count >= N && is_aligned(elements, alignof(Words))) return *reinterpret_cast<const Words*>(elements);
  Vec<T, N> vector;
#pragma unroll
  for (int i = 0; i < N; ++i) vector[i] = i < count ? elements[i] : T{};
  return bit_cast<Words>(vector);
}

// Writes only the first `count` elements.
template <class T, int kWords>
__device__ __forceinline__ void store_words(T* elements, const Vec<uint32_t, kWords>& words,
                                            int count = INT32_MAX) {
  using Words = Vec<uint32_t, kWords>;
  constexpr int N = sizeof(Words) / sizeof(T);
  if (count >= N && is_aligned(elements, alignof(Words))) {
    *reinterpret_cast<Words*>(elements) = words;
    return;
  }
  const auto vector = bit_cast<Vec<T, N>>(words);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i < count) elements[i] = vector[i];
  }
}

template <class T, int N>
__device__ __forceinline__ void store_vector(T* elements, const Vec<T, N>& vector, int count = N) {
  store_words(elements, bit_cast<WordsOf<T, N>>(vector), count);
}

}  // namespace gpuops
