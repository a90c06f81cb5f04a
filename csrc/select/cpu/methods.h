// The methods of selection on the CPU, among which dispatch.cpp chooses. `parts` threads share each row.
#pragma once

#include "select/api.h"

namespace gpuops::select {

// rows_in_lanes.cpp. A row must have under 2^31 elements, of which at most kMostKeptInLanes are wanted.
void top_k_in_lanes(const StridedRows&, const TopK&);
void kth_value_in_lanes(const StridedRows&, const KthValue&);
void quantiles_in_lanes(const StridedRows&, const Quantiles&);

// top_k.cpp. A running bound needs a k of at most kMostKeptRunning, and comparing one of at most
// kMostCompared.
enum class Picking { kByRunningBound, kByCutoff };
void pick_and_compare(const StridedRows&, const TopK&, Picking, int parts);
void pick_and_sort(Context&, const StridedRows&, const TopK&, Picking, int parts);

// ranks.cpp. Rows that are sorted must not be empty.
void kth_value_by_cutoff(const StridedRows&, const KthValue&, int parts);
void quantiles_by_cutoffs(const StridedRows&, const Quantiles&, int parts);
void quantiles_by_sorting(Context&, const StridedRows&, const Quantiles&, int parts);

}  // namespace gpuops::select
