// Counts in log-spaced buckets, from which a running histogram's quantiles get their relative accuracy.
//
// An *octave* is the values that have one sign and one float32 exponent. It is cut into 80 buckets, each less
// than 1% of its values wide. Octaves and buckets are numbered in rising order. The octaves are:
//
//   0 to 254: negative values    255: zero    256 to 510: positive values    511: not finite, never counted
//
// A *page* is the 80 counters of an octave. With 512 pages, a row has one for every octave. With fewer, a
// first pass counts whole octaves, the fullest of them get the pages, and a second pass counts into those.
// Outliers are few, so they cannot take a page from the bulk of the data.
//
// torch_gpuops/_running_quantile.py reads the sketch.
#pragma once

#include "core/bin_rule.h"

namespace gpuops::histogram {

constexpr int kOctaves = 512, kZeroOctave = 255, kNonFiniteOctave = 511;
constexpr int kPageSize = 80, kBuckets = kOctaves * kPageSize;

// A *code* names a bucket in the order of a float32's bits, and takes half the instructions to find. Zero has
// the code kBuckets. A finite float64 beyond the range of float32 joins the outermost bucket.
template <class Float>
GPUOPS_HD int code_of(Float x) {
  constexpr Float kLargest = std::numeric_limits<float>::max();
  const float narrow = sizeof(Float) == 8 && is_finite(x) ? clamp(x, -kLargest, kLargest) : x;
  // For the mantissa's fraction f, the parabola f (106 - 26 f) is close to 80 log2(1 + f).
  const uint32_t bits = bit_cast<uint32_t>(narrow), fraction = bits >> 11 & 0xfff;
  return x == 0 ? kBuckets : (bits >> 23) * kPageSize + (fraction * (106 * 0x1000 - 26 * fraction) >> 24);
}

GPUOPS_HD int bucket_of_code(int code) {
  constexpr int kOfOneSign = kBuckets / 2, kFiniteMagnitudes = kOfOneSign - kPageSize;
  const int magnitude = code < kOfOneSign ? code : code - kOfOneSign;
  const int finite = code < kOfOneSign ? kOfOneSign + magnitude : kZeroOctave * kPageSize - 1 - magnitude;
  const int nonzero = magnitude < kFiniteMagnitudes ? finite : kNonFiniteOctave * kPageSize;
  return code == kBuckets ? kZeroOctave * kPageSize : nonzero;
}

template <class Float>
GPUOPS_HD int bucket_of(Float x) {
  return bucket_of_code(code_of(x));
}

// One pass over the samples, which counts whole octaves or single buckets.
struct SketchPass {
  int64_t* counts;  // [rows, slots].
  int slots;
  bool is_by_octave = false;
  const int16_t* page_numbers = nullptr;  // Null if each octave has its page.

  GPUOPS_HD int slot_of(int64_t row, int bucket) const {
    const int octave = unsigned(bucket) / kPageSize;
    int slot = is_by_octave ? octave : bucket;
    if (page_numbers) {
      // The number comes from a tensor, and so may be anything.
      slot = (page_numbers[row * kOctaves + octave] - 1) * kPageSize + (bucket - octave * kPageSize);
      slot = unsigned(slot) < unsigned(slots) ? slot : kNoBin;
    }
    return octave == kNonFiniteOctave ? kNoBin : slot;
  }
};

// The arrays are contiguous, and start as zeros. A sketch with a page for every octave uses only `pages`.
struct Sketch {
  int64_t rows;
  int page_count;          // From 1 to kOctaves.
  int64_t* pages;          // [rows, page_count, kPageSize].
  int64_t* octave_counts;  // [rows, kOctaves].
  int16_t* page_numbers;   // [rows, kOctaves]: each octave's page, counted from 1, or 0 if it has none.

  // An octave that has values takes a free page, or else that of the emptiest octave, if it is fuller.
  GPUOPS_HD void assign_pages(int64_t row) const {
    const int64_t* counts = octave_counts + row * kOctaves;
    int16_t* numbers = page_numbers + row * kOctaves;
    int used = 0;
    for (int octave = 0; octave < kOctaves; ++octave) used += numbers[octave] != 0;
    int emptiest = -1;
    for (int octave = 0; octave < kOctaves; ++octave) {
      if (counts[octave] == 0 || numbers[octave] != 0) continue;
      if (used < page_count) {
        numbers[octave] = ++used;
        continue;
      }
      if (emptiest < 0) emptiest = emptiest_with_page(counts, numbers);
      if (counts[octave] <= counts[emptiest]) continue;
      const int page = clamp<int>(numbers[emptiest], 1, page_count) - 1;
      for (int i = 0; i < kPageSize; ++i) pages[(row * page_count + page) * kPageSize + i] = 0;
      numbers[octave] = page + 1, numbers[emptiest] = 0, emptiest = -1;
    }
  }

 private:
  GPUOPS_HD static int emptiest_with_page(const int64_t* counts, const int16_t* numbers) {
    int emptiest = -1;
    for (int octave = 0; octave < kOctaves; ++octave) {
      if (numbers[octave] != 0 && (emptiest < 0 || counts[octave] < counts[emptiest])) emptiest = octave;
    }
    return emptiest;
  }
};

}  // namespace gpuops::histogram
