// The peers' kernels.
//
// CUB's speed may depend on the type of the items and on the width of their count. On an H100, with CUB 3.0:
// - Sorting 32-bit keys alone takes from 5.4 to 6.4 ms for 2^28, so all four variants are here.
// - Pairs are quickest as they are here, with unsigned keys and an `int` count.
// - The variants of the 64-bit sort, of the scan and of the byte histogram lie within 1% of each other.
// Histograms narrow their count to `int` by themselves. Select takes one width, and is tuned by item size.
#pragma once

#include "core/context.h"

namespace peers {

using gpuops::Context;

// Reads `vectors` of 16 bytes, and in practice writes nothing.
void read(Context& context, const void* data, int64_t vectors);

void cub_histogram(Context& context, const uint8_t* samples, int size, int* counts);
void cub_histogram(Context& context, const float* samples, int size, int bins, float low, float high,
                   int* counts);
void cub_rgb_histogram(Context& context, const uint8_t* samples, int pixels, int* counts);

template <class T>
void cub_select_below(Context& context, const T* input, int size, T limit, T* output, int* count);

void cub_run_lengths(Context& context, const int* input, int size, int* values, int* lengths, int* count);

template <class T>
void cub_inclusive_sum(Context& context, const T* input, int size, T* output);

// CUB gets the size as a `Count`.
template <class Key, class Count>
void cub_sort_keys(Context& context, const Key* keys, int size, Key* sorted);

void cub_sort_pairs(Context& context, const uint32_t* keys, const int* values, int size,
                    uint32_t* sorted_keys, int* sorted_values);

// Segment i is [offsets[i], offsets[i + 1]).
struct SegmentedPairs {
  const float* keys;
  const int *values, *offsets;
  int size, segments;
  float* sorted_keys;
  int* sorted_values;
};

void cub_segmented_sort(Context& context, const SegmentedPairs& pairs);
void cub_segmented_radix_sort(Context& context, const SegmentedPairs& pairs);

void queue_below(Context& context, const int* input, int size, int limit, int* output, int* count);

// A 5x5 window over values below 16.
void per_pixel_entropy(Context& context, const uint8_t* image, int height, int width, float* entropy);

}  // namespace peers
