// Grayscale on the CPU.
#include "image/grayscale.h"
#include "image/cpu/fill.h"

#ifdef GPUOPS_AVX2
#include <immintrin.h>
#endif

namespace gpuops::image {
namespace {

#ifdef GPUOPS_AVX2
// This is `gray_of` for words that hold the bytes R, G, G, B. Differences from green need only two products,
// whose weights fit in 16 bits.
GPUOPS_AVX2 inline __m256i grays_of(__m256i pixels) {
  const __m256i differences =
      _mm256_maddubs_epi16(pixels, _mm256_set1_epi32(0x01ffff01));  // R - G and B - G.
  const __m256i products = _mm256_madd_epi16(differences, _mm256_set1_epi32(kBlueWeight << 16 | kRedWeight));
  const __m256i green_and_a_half = (pixels & _mm256_set1_epi32(0xff0000)) | _mm256_set1_epi32(0x8000);
  return _mm256_srli_epi32(_mm256_add_epi32(products, green_and_a_half), 16);
}

// `pixels(k)` has pixels 4k to 4k + 3 of 32 in its low half, and those 16 further on in its high half.
template <class Pixels>
GPUOPS_AVX2 inline void store_grays(uint8_t* gray, Pixels pixels) {
  const __m256i first = _mm256_packus_epi32(grays_of(pixels(0)), grays_of(pixels(1)));
  const __m256i second = _mm256_packus_epi32(grays_of(pixels(2)), grays_of(pixels(3)));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(gray), _mm256_packus_epi16(first, second));
}

// These two return how many pixels they have done.
GPUOPS_AVX2 int64_t planar_bytes(const uint8_t* red, int64_t plane_length, int64_t count, uint8_t* gray) {
  int64_t done = 0;
  for (; done + 32 <= count; done += 32) {
    __m256i planes[3];
    for (int channel = 0; channel < 3; ++channel)
      planes[channel] =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(red + channel * plane_length + done));
    store_grays(gray + done, [&](int k) GPUOPS_AVX2 {
      const auto& [r, g, b] = planes;
      const __m256i rg = k < 2 ? _mm256_unpacklo_epi8(r, g) : _mm256_unpackhi_epi8(r, g);
      const __m256i gb = k < 2 ? _mm256_unpacklo_epi8(g, b) : _mm256_unpackhi_epi8(g, b);
      return k % 2 ? _mm256_unpackhi_epi16(rg, gb) : _mm256_unpacklo_epi16(rg, gb);
    });
  }
  return done;
}

GPUOPS_AVX2 int64_t interleaved_bytes(const uint8_t* red, int channels, int64_t count, uint8_t* gray) {
  const auto bytes_of = [=](int pixel) { return 0x02010100 + 0x01010101 * channels * pixel; };
  const __m256i order =
      _mm256_broadcastsi128_si256(_mm_setr_epi32(bytes_of(0), bytes_of(1), bytes_of(2), bytes_of(3)));
  int64_t done = 0;
  for (; done + 34 <= count; done += 32) {  // The last load reaches into two more pixels.
    store_grays(gray + done, [&](int k) GPUOPS_AVX2 {
      const auto from = [&](int pixel) {
        return reinterpret_cast<const __m128i*>(red + (done + pixel) * channels);
      };
      return _mm256_shuffle_epi8(_mm256_loadu2_m128i(from(4 * k + 16), from(4 * k)), order);
    });
  }
  return done;
}
#endif

void to_grayscale(Context&, const Images& images, void* gray) {
  visit_sample(images.dtype, [&]<class T>(T) {
    for_each_piece(images.count, images.pixels(), 1, [&](int64_t image, int64_t begin, int64_t end) {
      const T* __restrict red = images.as<T>() + images.image_start(image);
      T* __restrict output = static_cast<T*>(gray) + image * images.pixels();
#ifdef GPUOPS_AVX2
      if constexpr (sizeof(T) == 1) {
        if (has_avx2()) {
          begin += images.is_interleaved
                       ? interleaved_bytes(red + begin * images.channels, images.channels, end - begin,
                                           output + begin)
                       : planar_bytes(red + begin, images.pixels(), end - begin, output + begin);
        }
      }
#endif
      visit_stride(images.pixel_stride(), [=, pixels = images.pixels()](auto stride) {
        const int64_t next = stride == 1 ? pixels : 1;
        for (int64_t i = begin; i < end; ++i)
          output[i] = gray_of(red[i * stride], red[i * stride + next], red[i * stride + 2 * next]);
      });
    });
  });
}

}  // namespace

GPUOPS_EXPORT(rgb_to_grayscale, to_grayscale);

}  // namespace gpuops::image
