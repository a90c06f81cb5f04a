// The methods of a rank filter. The CPU and the CUDA code each define the steps that are declared here, and
// each has a dispatch file that chooses a method.
//
//   networks         take the medians of small squares straight from the image (network.h).
//   whole sorts      sort each window of a few elements by itself.
//   histograms       slide a histogram of bytes down each column (sliding.h).
//   ranks in tiles   sort each tile once, and slide the window over the ranks of its elements (sliding.h).
#pragma once

#include "rank/tiling.h"

namespace gpuops::rank {

// The keys of a batch, with each tile sorted by itself.
struct SortedBatch {
  void* keys;
  int32_t* order;  // It has the elements of each tile by rank.
};

// The filter must be one that `is_small_square_median` accepts.
void median_by_networks(Context&, const Filter&);

void fill_plan(Context&, const Window&, const Tiling&, const WindowPlan&);
void gather_keys(Context&, const Batch&);

// Walks must have one step, and the window at most kLargestSortedWindow elements.
void sort_windows(Context&, const Batch&);

// Keys must have one byte.
void slide_histograms(Context&, const Batch&);

// `ranks` is scratch for the inverse of the order. If it is null, a GPU uses shared memory.
void slide_over_ranks(Context&, const Batch&, const SortedBatch&, int32_t* ranks);

}  // namespace gpuops::rank
