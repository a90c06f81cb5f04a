// What ragged_sort asks of a backend.
#pragma once

#include "core/segments.h"
#include "sort/sort.h"

namespace gpuops::sort {

// Sorts each segment by itself, and copies the keys that are in none.
//
// `keys` is one row of all the elements, of which there is at least one, and is sorted by all its bits. The
// payload has no input, and receives positions in that row.
void sort_segments(Context&, const Keys&, const Segments&, const Payload&);

}  // namespace gpuops::sort
