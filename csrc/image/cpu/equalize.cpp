// Equalization on the CPU.
#include <algorithm>
#include <bit>
#include <functional>
#include <vector>

#include "image/cpu/fill.h"
#include "image/equalize_floats.h"

namespace gpuops::image {
namespace {

// Count i belongs to the level `level_at(i)`, and those levels rise.
template <class T, class LevelAt>
void make_table(const int64_t* counts, int length, int top, LevelAt level_at, T* table) {
  const uint64_t below_brightest = count_below_brightest(counts, length);
  uint64_t below = 0;
  for (int i = 0; i < length; below += counts[i++])
    table[i] = equalized_level<T>(level_at(i), below, below_brightest, top);
}

// Equalizes one sparse plane after another, in the same memory.
template <class T>
class SparseEqualizer {
 public:
  SparseEqualizer(const Images& images, int top)
      : pixels_(images.pixels()),
        stride_(images.pixel_stride()),
        top_(top),
        bitmap_(top / 64 + 1),
        bits_before_(bitmap_.size()),
        slots_(pixels_),
        levels_(min(pixels_, top + 1)),
        table_(levels_.size()),
        counts_(levels_.size()) {}

  void run(const T* samples, const uint8_t* mask, T* equalized) {
    std::ranges::fill(bitmap_, 0);
    for (int64_t i = 0; i < pixels_; ++i)
      bitmap_[samples[i * stride_] / 64] |= uint64_t(1) << samples[i * stride_] % 64;
    int distinct = 0;
    for (size_t word = 0; word < bitmap_.size(); distinct += std::popcount(bitmap_[word++]))
      bits_before_[word] = distinct;

    std::fill_n(counts_.begin(), distinct, 0);
    for (int64_t i = 0; i < pixels_; ++i) {
      const T level = samples[i * stride_];
      const int slot =
          bits_before_[level / 64] + std::popcount(bitmap_[level / 64] & ((uint64_t(1) << level % 64) - 1));
      slots_[i] = slot;
      levels_[slot] = level;
      counts_[slot] += !mask || mask[i];
    }
    make_table(counts_.data(), distinct, top_, [&](int slot) { return levels_[slot]; }, table_.data());
    for (int64_t i = 0; i < pixels_; ++i) equalized[i * stride_] = table_[slots_[i]];
  }

 private:
  const int64_t pixels_, stride_;
  const int top_;
  std::vector<uint64_t> bitmap_;
  std::vector<int> bits_before_;
  std::vector<T> slots_, levels_, table_;  // A level's slot is its number among those that occur.
  std::vector<int64_t> counts_;
};

// Eight results go out in one store, which leaves the memory ports to the look-ups.
template <class T, class Channels>
void look_up(const T* samples, int64_t pixels, Channels channels, const T* tables, int length, T* output) {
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
      output[i + channel] = tables[channel * (sizeof(T) == 1 ? 256 : length) + samples[i + channel]];
  }
}

}  // namespace

void equalize_by_counts(Context& context, const Images& images, int top, const int64_t* counts,
                        void* equalized) {
  const int length = table_length(images.dtype, top);
  visit_unsigned_sample(images.dtype, [&]<class T>(T) {
    T* tables = context.scratch<T>(images.planes() * length);
    parallel_each(images.planes(), 4 * length, [&](int64_t plane) {
      make_table(counts + plane * length, length, top, std::identity(), tables + plane * length);
    });
    for_each_piece(images.rasters(), images.pixels(), 1, [&](int64_t raster, int64_t begin, int64_t end) {
      visit_stride(images.pixel_stride(), [&](auto channels) {
        const int64_t first = raster * images.raster_length() + begin * channels;
        look_up(images.as<T>() + first, end - begin, channels, tables + raster * channels * length, length,
                static_cast<T*>(equalized) + first);
      });
    });
  });
}

void equalize_sparse(Context&, const Images& images, int top, const uint8_t* mask, void* equalized) {
  visit_unsigned_sample(images.dtype, [&]<class T>(T) {
    parallel_ranges(images.planes(), 4 * images.pixels() + top / 64, [&](int64_t begin, int64_t end) {
      SparseEqualizer<T> equalizer(images, top);
      for (int64_t plane = begin; plane < end; ++plane) {
        const int64_t start = images.plane_start(plane);
        equalizer.run(images.as<T>() + start, mask ? mask + plane * images.pixels() : nullptr,
                      static_cast<T*>(equalized) + start);
      }
    });
  });
}

void make_rank_tables(Context&, int64_t planes, int bins, const Scale* scales, const int64_t* all_counts,
                      float* tables) {
  parallel_each(planes, 4 * bins, [&](int64_t plane) {
    const int64_t* counts = all_counts + plane * bins;
    const uint64_t below_brightest = count_below_brightest(counts, bins);
    uint64_t below = 0;
    for (int bin = 0; bin < bins; below += counts[bin++])
      write_ranks(scales[plane], bin, below, counts[bin], below_brightest, tables + plane * 2 * bins);
  });
}

}  // namespace gpuops::image
