// The GPU's steps of keep_if, which compact_if.cu explains.
#pragma once

#include "compact/api.h"

namespace gpuops::compact {

struct Filter {
  Items items;
  Test test;
  const void* comparison;  // What compare_on_gpu returned, or null if the constant is on the host.
  int64_t* count;
};

// Returns a Comparison in scratch, which a kernel works out from a constant that is on the GPU.
const void* compare_on_gpu(Context&, DType of_items, const Test&);

// These two need at least one item. They write the count, and as many of the kept items as fit.
void keep_in_order(Context&, const Filter&, const PaddedOutput&);
void keep_unordered(Context&, const Filter&, const PaddedOutput&);  // The items are contiguous.

void pad_after_kept(Context&, const Filter&, const PaddedOutput&);

}  // namespace gpuops::compact
