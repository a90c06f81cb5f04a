// What the CPU and a GPU do alike: moving one part of an entry, and looking up the bins of one row.
#pragma once

#include "core/bin_rule.h"
#include "gradient/api.h"

namespace gpuops::gradient {

enum class Direction { kGather, kScatter };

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
             [&](auto part) { indexing.indices.width == 8 ? f(int64_t{}, part) : f(int32_t{}, part); });
}

// Calls `f(look_up)`, where `look_up(position)` writes the result for a flat position in this row. `Number`
// is as wide as the table's elements.
template <class Number, class F>
GPUOPS_HD void visit_row(const BinLookUp& job, int64_t row, F&& f) {
  const Number* numbers = static_cast<const Number*>(job.table) + row * job.bins;
  Number* results = static_cast<Number*>(job.results);
  const auto by_rule = [&]<class Rule, class Sample>(const Rule rule, const Sample* samples) {
    f([=](int64_t position) {
      const int bin = rule(typename Rule::Value(samples[position]));
      results[position] = bin == kNoBin ? 0 : numbers[bin];
    });
  };
  if (job.are_integers) {
    const auto* edges = static_cast<const int64_t*>(job.edges) + row * job.edges_stride;
    return by_rule(IntegerBins(edges, job.bins, job.are_edges_signed, job.dtype == DType::kInt64),
                   static_cast<const int64_t*>(job.samples));
  }
  const GivenBins rule(static_cast<const double*>(job.edges) + row * job.edges_stride, job.bins);
  visit_dtype(job.dtype,
              [&]<class Sample>(Sample) { by_rule(rule, static_cast<const Sample*>(job.samples)); });
}

}  // namespace gpuops::gradient
