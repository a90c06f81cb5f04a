// The kernels that backward passes share, and that no forward pass needs.
//
// An operator that selects or reorders elements has a scatter for its backward pass, and the backward pass of
// that scatter is a gather. A weighted histogram's is a gather too, from the bin that each sample fell into.
//
// All arrays are contiguous and on the device, and those that are written start on a 16-byte boundary.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/indices.h"

namespace gpuops::gradient {

// Pairs `entries[o, i, k]` with `table[o, indices[o, i, k], k]`. The entries and the indices have the shape
// [outer, count, inner], and the table has the shape [outer, length, inner]. An element of the entries or of
// the table is any number of bytes, which only move.
struct Indexing {
  ConstIndices indices;
  int64_t outer, count, length, inner, element_bytes;

  GPUOPS_HD int64_t entries() const { return outer * count * inner; }
  int64_t table_bytes() const { return outer * length * inner * element_bytes; }
};

// An index outside the table gathers zeros. The entries must have at least one byte.
inline Entry<void(Context&, const Indexing&, const void* table, void* entries)> gather{"gradient", "gather"};

// An index outside the table scatters nothing, and the others must differ along `count`. Elements that no
// index names become zero. If the indices are a permutation there are none, and the table is not cleared
// first. The table must have at least one byte.
inline Entry<void(Context&, const Indexing&, const void* entries, void* table, bool is_permutation)> scatter{
    "gradient", "scatter"};

// Gives each sample the number that `table` has for its bin, or 0 if it is in no bin.
struct BinLookUp {
  const void* samples;  // [rows, length] of `dtype`. There is at least one.
  const void* edges;    // `bins + 1` for each row, `edges_stride` apart. They are float64, or see below.
  const void* table;    // [rows, bins]
  void* results;        // [rows, length]
  DType dtype;
  int64_t rows, length, edges_stride;
  int bins;  // From 1 to kMaxBins, of core/bin_rule.h.

  // If `are_integers`, the samples and the edges are all 64-bit integers, and are compared exactly.
  bool are_integers, are_edges_signed;

  int number_bytes;  // Of an element of the table or of the results: 4 or 8.
};

inline Entry<void(Context&, const BinLookUp&)> look_up_bins{"gradient", "look_up_bins"};

}  // namespace gpuops::gradient
