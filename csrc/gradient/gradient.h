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

// Gives each sample the number that `table` has for its bin, or 0 if it is in none. The samples and the table
// are contiguous rows, and the edges are int64 if `are_integers`, and float64 otherwise.
struct BinLookUp {
  const void *samples, *edges, *table;
  void* results;
  DType dtype;
  int64_t rows, length, edges_stride;
  int bins;
  bool are_integers, are_edges_signed;

  // Calls `f(look_up)` with the function that serves the sample at a flat position in this row. `Number` is
  // as wide as the table's elements.
  template <class Number, class F>
  GPUOPS_HD void visit_row(int64_t row, F&& f) const {
    const Number* numbers = static_cast<const Number*>(table) + row * bins;
    Number* looked_up = static_cast<Number*>(results);
    const auto by_rule = [&]<class Rule, class Sample>(const Rule rule, const Sample* values) {
      f([=](int64_t position) {
        const int bin = rule(typename Rule::Value(values[position]));
        looked_up[position] = bin == kNoBin ? 0 : numbers[bin];
      });
    };
    if (are_integers) {
      const auto* own_edges = static_cast<const int64_t*>(edges) + row * edges_stride;
      return by_rule(IntegerBins(own_edges, bins, are_edges_signed, dtype == DType::kInt64),
                     static_cast<const int64_t*>(samples));
    }
    const GivenBins rule(static_cast<const double*>(edges) + row * edges_stride, bins);
    visit_dtype(dtype, [&]<class Sample>(Sample) { by_rule(rule, static_cast<const Sample*>(samples)); });
  }
};

// There is at least one sample. `Number` is uint32_t or uint64_t.
template <class Number>
void look_up_bins(Context&, const BinLookUp&);

}  // namespace gpuops::gradient
