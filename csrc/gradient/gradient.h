// The kernels that backward passes share, and that no forward pass needs.
//
// An operator that selects or reorders elements has a scatter for its backward pass, and the backward pass of
// that scatter is a gather. A weighted histogram's is a gather too, from the bin that each sample fell into.
#pragma once

#include "core/bin_rule.h"
#include "core/context.h"

namespace gpuops::gradient {

// A gather reads `table[outer, indices[outer, i, inner], inner]` into `entries[outer, i, inner]`, and a
// scatter writes the other way. All three arrays are contiguous. An element is any number of bytes that only
// move.
struct Indexing {
  const void* indices;
  bool are_wide;  // They are int64, or else int32.
  int64_t outer, count, length, inner, element_bytes;

  GPUOPS_HD int64_t entries() const { return outer * count * inner; }
  int64_t table_bytes() const { return outer * length * inner * element_bytes; }
};

enum class Direction { kGather, kScatter };

// Moves one part of an entry. An index outside the table gathers zeros, and scatters nothing.
template <Direction kDirection, class Part>
GPUOPS_HD void move_part(const Part* from, Part* to, bool is_inside, int64_t in_entries, int64_t in_table) {
  if constexpr (kDirection == Direction::kGather) {
    to[in_entries] = is_inside ? from[in_table] : Part{};
  } else if (is_inside) {
    to[in_table] = from[in_entries];
  }
}

// Calls `f(index, part)` with the type of the indices, and the widest Unit in which elements can move.
template <class F>
void visit_indexing(const Indexing& indexing, const void* from, F&& f) {
  visit_unit(from, indexing.element_bytes,
             [&](auto part) { indexing.are_wide ? f(int64_t{}, part) : f(int32_t{}, part); });
}

// There is at least one entry, and `to` is aligned for any access.
template <Direction kDirection>
void move(Context&, const Indexing&, const void* from, void* to);

void clear_bytes(Context&, void* data, int64_t bytes);

// Contiguous rows of samples, and the edges of their bins: int64 if `are_integers`, and float64 otherwise.
struct BinSearch {
  const void *samples, *edges;
  DType dtype;
  int64_t rows, length, edges_stride;
  int bins;
  bool are_integers, are_edges_signed;

  // Calls `f(bin_of)` with the function that gives the bin, or kNoBin, of the sample at a flat position.
  template <class F>
  GPUOPS_HD void visit_row(int64_t row, F&& f) const {
    if (are_integers) {
      const IntegerBins rule(static_cast<const int64_t*>(edges) + row * edges_stride, bins, are_edges_signed,
                             dtype == DType::kInt64);
      f([&](int64_t position) { return rule(static_cast<const int64_t*>(samples)[position]); });
    } else {
      const GivenBins rule(static_cast<const double*>(edges) + row * edges_stride, bins);
      f([&](int64_t position) { return rule(read_as<double>(dtype, samples, position)); });
    }
  }
};

// There is at least one sample.
void find_bins(Context&, const BinSearch&, int32_t* bins);

}  // namespace gpuops::gradient
