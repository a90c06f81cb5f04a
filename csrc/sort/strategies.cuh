// The GPU's ways to sort rows.
#pragma once

#include "sort/sort.h"

namespace gpuops::sort {

// Returns false if the rows are too long.
bool sort_on_chip(Context&, const Keys&, const Payload&);

// Instantiated for each key width in a file of its own, so that they compile side by side.
template <class Key>
void sort_long_rows(Context&, const Keys&, const Payload&);

}  // namespace gpuops::sort
