// The CPU's methods, among which dispatch.cpp chooses.
#pragma once

#include "histogram/api.h"

namespace gpuops::histogram {

// bytes.cpp, for unmasked bytes.
void count_bytes(Context&, const Samples&, const Binning&, int64_t* counts);

// values.cpp. A Sum of int64_t counts the samples, and one of double adds their weights. The first takes any
// input, and the second unmasked integer ids.
template <class Sum>
void histogram_of_values(Context&, const Samples&, const Binning&, Sum* sums);
template <class Sum>
void histogram_of_ids(Context&, const Samples&, int bins, Sum* sums);

// ranges.cpp.
void write_row_ranges(Context&, int64_t rows, const TensorBounds&, Range* ranges);
void write_even_edges(Context&, int64_t rows, const Binning&, DType, void* edges);

}  // namespace gpuops::histogram
