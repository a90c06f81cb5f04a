// What only the GPU's rank filters have, beside the methods of rank/methods.h.
#pragma once

#include "rank/methods.h"

namespace gpuops::rank {

// The 3 x 3 median needs no shared memory if its rows are whole, aligned vectors.
bool fits_in_registers(const Filter&);
void median_of_nine_in_registers(Context&, const Filter&);

// Returns whether `slide_over_ranks` can keep a tile's tables in shared memory.
bool do_tables_fit_on_chip(const Window&, const Tiling&);

}  // namespace gpuops::rank
