// Packs the kept items of one group together.
//
// A random mask would defeat the branch predictor, so nothing branches on an item. Every item is written, and
// the cursor advances only past those that are kept.
#pragma once

#include <array>

#include "compact/cpu/groups.h"

#ifdef GPUOPS_AVX2
#include <immintrin.h>
#endif

namespace gpuops::compact {

#ifdef GPUOPS_AVX2
// Packs eight 4-byte items at a time, with a permutation looked up by their mask. Returns how many it has
// read.
GPUOPS_AVX2 inline int pack_by_eights(const uint8_t* keep, const uint32_t* items, int size,
                                      uint32_t*& packed) {
  static constexpr auto kOrders = [] {
    std::array<uint64_t, 256> orders{};
    for (int mask = 0; mask < 256; ++mask) {
      for (int i = 7; i >= 0; --i) orders[mask] = mask >> i & 1 ? orders[mask] << 8 | i : orders[mask];
    }
    return orders;
  }();
  uint32_t* cursor = packed;
  for (int i = 0; i + 8 <= size; i += 8) {
    const uint8_t mask = ~_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si64(keep + i), _mm_setzero_si128()));
    const __m256i eight = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(items + i));
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kOrders[mask]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(cursor), _mm256_permutevar8x32_epi32(eight, order));
    cursor += __builtin_popcount(mask);
  }
  packed = cursor;
  return size / 8 * 8;
}
#endif

// `packed` must be able to hold all `size` items. This returns how many were kept.
template <class T>
int pack(const uint8_t* keep, const T* items, int size, T* packed) {
  T* cursor = packed;
  int i = 0;
#ifdef GPUOPS_AVX2
  if constexpr (std::is_same_v<T, uint32_t>) i = has_avx2() ? pack_by_eights(keep, items, size, cursor) : 0;
#endif
#pragma GCC unroll 4
  for (; i < size; ++i) {
    *cursor = items[i];
    cursor += keep[i] != 0;
  }
  return cursor - packed;
}

inline int list_kept(const uint8_t* keep, int size, uint32_t* positions) {
  static constexpr auto kAll = [] {
    std::array<uint32_t, kGroup> all{};
    for (int i = 0; i < kGroup; ++i) all[i] = i;
    return all;
  }();
  return pack(keep, kAll.data(), size, positions);
}

template <class T>
void pack_into(const uint8_t* keep, const T* items, int size, T* target, int64_t capacity) {
  T packed[kGroup];
  std::copy_n(packed, min(capacity, pack(keep, items, size, packed)), target);
}

}  // namespace gpuops::compact
