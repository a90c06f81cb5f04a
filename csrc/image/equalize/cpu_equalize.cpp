// Equalization on the CPU.
#include <numeric>

#include "image/equalize/equalize.h"
#include "image/equalize/levels.h"
#include "image/fill.h"

namespace gpuops::image {
namespace {

template <class T>
void make_table(const int64_t* counts, T* table) {
  int top = kLevels<T> - 1;
  while (top > 0 && counts[top] == 0) --top;
  const uint64_t below_top = std::accumulate(counts, counts + top, uint64_t(0));
  uint64_t below = 0;
  for (int level = 0; level < kLevels<T>; below += counts[level++])
    table[level] = equalized_level<T>(level, below, below_top);
}

// Eight results go out in one store, which leaves the memory ports to the look-ups.
template <class T, class Channels>
void look_up(const T* samples, int64_t pixels, Channels channels, const T* tables, T* output) {
  int64_t done = 0;
  if constexpr (sizeof(T) == 1 && !std::is_integral_v<Channels>) {
    for (; done + 8 <= pixels; done += 8) {
#pragma GCC unroll 3
      for (int word = 0; word < channels; ++word) {
        const int64_t first = done * channels + 8 * word;
        uint64_t levels, result = 0;
        __builtin_memcpy(&levels, samples + first, 8);
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i)
          result |= uint64_t(tables[(8 * word + i) % channels * 256 + (levels >> 8 * i & 255)]) << 8 * i;
        __builtin_memcpy(output + first, &result, 8);
      }
    }
  }
  for (int64_t i = done * channels; i < pixels * channels; i += channels) {
    for (int64_t channel = 0; channel < channels; ++channel)
      output[i + channel] = tables[channel * kLevels<T> + samples[i + channel]];
  }
}

}  // namespace

void equalize(Context& context, const Images& images, const int64_t* counts, void* equalized) {
  visit_integer_sample(images.dtype, [&]<class T>(T) {
    T* tables = context.scratch<T>(images.planes() * kLevels<T>);
    parallel_each(images.planes(), 4 * kLevels<T>, [&](int64_t plane) {
      make_table(counts + plane * kLevels<T>, tables + plane * kLevels<T>);
    });
    for_each_piece(images.rasters(), images.pixels(), 1, [&](int64_t raster, int64_t begin, int64_t end) {
      visit_stride(images.pixel_stride(), [&](auto channels) {
        const int64_t first = raster * images.raster_length() + begin * channels;
        look_up(images.as<T>() + first, end - begin, channels, tables + raster * channels * kLevels<T>,
                static_cast<T*>(equalized) + first);
      });
    });
  });
}

void to_levels(Context& context, const Images& images, uint8_t* levels) {
  visit_float_sample(images.dtype, [&]<class T>(T) {
    fill_rows(context, levels, 1, images.samples(), ToLevels<T>{images.as<T>()});
  });
}

void from_levels(Context& context, const uint8_t* levels, int64_t count, DType dtype, void* samples) {
  visit_float_sample(dtype, [&]<class T>(T) {
    fill_rows(context, static_cast<T*>(samples), 1, count, FromLevels<T>{levels});
  });
}

}  // namespace gpuops::image
