// What op.cpp asks of a backend. All five operators come down to rows of samples and a rule for their bins.
#pragma once

#include "core/bin_rule.h"
#include "core/context.h"
#include "core/method.h"
#include "core/strided_rows.h"

namespace gpuops::histogram {

struct Samples : StridedRows {
  Operand columns, weights;  // Each is optional. `columns` has the second id of a pair.
};

struct Binning {
  enum class Rule { kEven, kGivenEdges, kIds };

  Rule rule;
  int bins;  // Of a row of the output: for pairs of ids, the whole matrix.
  Bounds bounds{};
  const double* edges = nullptr;
  int64_t edges_stride = 0;
  int columns = 1;

  template <class Bins>
  GPUOPS_HD Bins of_row(int64_t row) const {
    if constexpr (std::is_same_v<Bins, IdBins>) {
      return IdBins{bins / columns};
    } else if constexpr (std::is_same_v<Bins, GivenBins>) {
      return GivenBins(edges + row * edges_stride, bins);
    } else {
      return Bins(bounds.of_row(row), bins);
    }
  }

  GPUOPS_HD int with_column(int bin, int64_t column) const {
    return bin == kNoBin || IdBins{columns}(column) == kNoBin ? kNoBin : bin * columns + int(column);
  }

  // The bin of a byte. Bytes are counted as they are, and their 256 counts are put into bins afterwards.
  GPUOPS_HD int of_byte(int64_t row, DType dtype, int byte) const {
    const int value = decode<int>(dtype, byte);
    if (rule == Rule::kIds) return of_row<IdBins>(row)(value);
    return rule == Rule::kEven ? of_row<EvenBins<double>>(row)(value) : of_row<GivenBins>(row)(value);
  }
};

// Calls `f` with the class that bins values of `dtype`, as `[&]<class Bins>(std::type_identity<Bins>) {...}`.
template <class F>
void visit_bins(const Binning& binning, DType dtype, F&& f) {
  if (binning.rule == Binning::Rule::kIds) return f(std::type_identity<IdBins>{});
  if (binning.rule == Binning::Rule::kGivenEdges) return f(std::type_identity<GivenBins>{});
  if (has_float_edges(dtype)) return f(std::type_identity<EvenBins<float>>{});
  return f(std::type_identity<EvenBins<double>>{});
}

// There is at least one row and one bin. Outputs are contiguous, and need not be cleared.
const SharedExtremes* find_extremes(Context&, const Samples&);
void count(Context&, const Samples&, const Binning&, int64_t* counts);
void sum_weights(Context&, const Samples&, const Binning&, bool reproducibly, double* sums);

template <class Edge>
void write_edges(Context&, int64_t rows, const Binning&, Edge* edges);

}  // namespace gpuops::histogram
