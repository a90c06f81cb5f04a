// The GPU's methods, among which dispatch.cu chooses. Each has a file that explains it.
//
// The streamed methods read long contiguous rows as vectors, and differ in the table that they count into.
// The tiled methods take any input. weights.cuh has the methods that sum weights.
#pragma once

#include "histogram/api.h"
#include "histogram/cuda/streamed.cuh"
#include "histogram/cuda/tile_walk.cuh"

namespace gpuops::histogram {

// bytes.cu. The rows are `channels` interleaved channels, from 1 to 4. A mask allows only one.
void count_bytes(Context&, const Samples&, const Binning&, int channels, int64_t* counts);

// patterns.cu, for unmasked 16-bit floats. Magnitudes whose bits are below the reach have the quick counters.
// The reach is negative if the table does not fit on chip.
struct PatternTable {
  int reach, bytes;
};
PatternTable pattern_table();
void count_patterns(Context&, const Samples&, const Binning&, PatternTable, const StreamPlan&,
                    int64_t* counts);

// shared_edges.cu, for floats between given edges.
bool shared_edges_fit(DType, int bins);
void count_between_shared_edges(Context&, const Samples&, const Binning&, int64_t* counts);

// wide_counters.cu, packed_counters.cu and cached_counters.cu, for the inputs that counters.cuh names. Packed
// counters take no mask.
void count_in_wide_counters(Context&, const Samples&, const Binning&, int64_t* counts);
void count_in_packed_counters(Context&, const Samples&, const Binning&, int64_t* counts);
void count_in_cache(Context&, const Samples&, const Binning&, const StreamPlan&, int64_t* counts);

// tiled.cu.
void count_in_tiles(Context&, const Samples&, const Binning&, const TilePlan&, int64_t* counts);

// ranges.cu. Bytes have default bounds, so their extremes are seldom wanted, and cannot be streamed.
void stream_extremes(Context&, const Samples&, SharedExtremes* cleared);
void tile_extremes(Context&, const Samples&, SharedExtremes* cleared);
void write_row_ranges(Context&, int64_t rows, const TensorBounds&, Range* ranges);
void write_even_edges(Context&, int64_t rows, const Binning&, DType, void* edges);

// sketch.cu. Only floats can be streamed. That also finds their extremes, unless `cleared` is null.
bool sketch_table_fits();
void stream_buckets(Context&, const Samples&, const SketchPass&, SharedExtremes* cleared);
void tile_buckets(Context&, const Samples&, const SketchPass&);

}  // namespace gpuops::histogram
