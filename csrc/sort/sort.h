#pragma once

#include <bit>

#include "core/method.h"
#include "sort/api.h"

namespace gpuops::sort {

// output[row][i] = input[row][indices[row][i]], for items of `item_bytes`. With a stride, rows are
// columns.h's.
template <class Index>
void gather(Context&, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output, int64_t stride = 1);

}  // namespace gpuops::sort
