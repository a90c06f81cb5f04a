// The peers' kernels. Sizes are `int` where CUB is faster so.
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

template <class T>
void cub_inclusive_sum(Context& context, const T* input, int size, T* output);

void cub_sort_keys(Context& context, const uint32_t* keys, int size, uint32_t* sorted);
void cub_sort_keys(Context& context, const uint64_t* keys, int size, uint64_t* sorted);
void cub_sort_pairs(Context& context, const uint32_t* keys, const int* values, int size,
                    uint32_t* sorted_keys, int* sorted_values);

void queue_below(Context& context, const int* input, int size, int limit, int* output, int* count);

// A 5x5 window over values below 16.
void per_pixel_entropy(Context& context, const uint8_t* image, int height, int width, float* entropy);

}  // namespace peers
