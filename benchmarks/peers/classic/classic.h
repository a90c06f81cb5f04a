// The published designs. Each job's file explains its own.
#pragma once

#include "core/context.h"

namespace classic {

using gpuops::Context;

enum class Histogram { kGlobal, kGlobalCopies, kSharedCopies, kMergedRuns };

// Counts interleaved RGB into 3 x 256 bins. `pixels` must be a multiple of kStripPixels.
constexpr int kStripPixels = 16;
void histogram(Context& context, Histogram design, const uint8_t* samples, int pixels, int* counts);

enum class Entropy { kLocalCounters, kByteCounters, kSharedTile, kRegisters };

// A 5x5 window over values below 16.
void entropy(Context& context, Entropy design, const uint8_t* image, int height, int width, float* result);
void openmp_entropy(const uint8_t* image, int height, int width, float* result);

enum class Filter { kGlobalQueue, kSharedQueue, kWarpAggregated, kScan };

// Keeps the items with `(item & mask) >= least`.
struct Filtering {
  const int* input;
  int size, mask, least;
  int *output, *count;
};

void filter(Context& context, Filter design, const Filtering& job);

void one_bit_sort(Context& context, const uint32_t* keys, int size, uint32_t* sorted);

// Scans in place. It calls CUB, so that no design is held back by a slow scan.
void inclusive_sum(Context& context, int* values, int size);

}  // namespace classic
