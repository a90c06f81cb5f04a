// Converts many 16-bit floats at a time. Every CPU with AVX2 has instructions for float16.
#pragma once

#include "core/dtype.h"
#include "host/simd.h"

#ifdef GPUOPS_AVX2
#include <immintrin.h>
#endif

namespace gpuops::scan {

#ifdef GPUOPS_AVX2
// These two return how many they have converted.
[[gnu::target("avx,f16c")]] inline int convert_by_eights(const Float16* from, int count, float* to) {
  for (int i = 0; i + 8 <= count; i += 8)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  return count / 8 * 8;
}

[[gnu::target("avx,f16c")]] inline int convert_by_eights(const float* from, int count, Float16* to) {
  for (int i = 0; i + 8 <= count; i += 8)
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  return count / 8 * 8;
}
#endif

template <class From, class To>
void convert(const From* from, int count, To* to) {
  int done = 0;
#ifdef GPUOPS_AVX2
  if constexpr (std::is_same_v<From, Float16> || std::is_same_v<To, Float16>)
    done = has_avx2() ? convert_by_eights(from, count, to) : 0;
#endif
  for (int i = done; i < count; ++i) to[i] = To(from[i]);
}

// `widen` and `narrow` convert up to this many elements, which may be strided.
constexpr int kHalvesInBatch = 256;

template <class Half>
void widen(const Half* from, int64_t step, int count, float* to) {
  Half together[kHalvesInBatch];
  for (int i = 0; step != 1 && i < count; ++i) together[i] = from[i * step];
  convert(step == 1 ? from : together, count, to);
}

template <class Half>
void narrow(const float* from, int count, Half* to, int64_t step) {
  Half together[kHalvesInBatch];
  convert(from, count, step == 1 ? to : together);
  for (int i = 0; step != 1 && i < count; ++i) to[i * step] = together[i];
}

}  // namespace gpuops::scan
