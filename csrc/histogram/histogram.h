// What op.cpp asks of a backend. All five operators come down to rows of samples and a rule for their bins.
#pragma once

#include "core/bin_rule.h"
#include "core/context.h"
#include "core/method.h"

namespace gpuops::histogram {

constexpr int kMaxRowDims = 4;

// A row's position in the kept dimensions, innermost first.
using RowIndex = Vec<int64_t, kMaxRowDims>;

// One tensor, seen as rows of runs of elements. Strides count elements, and are 0 where it is broadcast.
struct Operand {
  const void* data = nullptr;
  DType dtype{};
  int64_t row_strides[kMaxRowDims]{};
  int64_t run_stride = 0, stride = 0;

  GPUOPS_HD int64_t offset_of(const RowIndex& row) const {
    int64_t offset = 0;
    for (int dim = 0; dim < kMaxRowDims; ++dim) offset += row[dim] * row_strides[dim];
    return offset;
  }
};

struct Samples {
  int64_t rows = 1, runs = 1, run_length = 1;
  int64_t row_sizes[kMaxRowDims]{1, 1, 1, 1};
  Operand values;
  Operand columns, mask, weights;  // Each is optional. `columns` has the second id of a pair.

  GPUOPS_HD int64_t per_row() const { return runs * run_length; }

  // Whether neighbouring rows are closer in memory than a row's own samples, as channels-last channels are.
  bool are_rows_interleaved() const { return rows > 1 && values.row_strides[0] < values.stride; }

  GPUOPS_HD RowIndex locate(int64_t row) const {
    RowIndex index;
    for (int dim = 0; dim < kMaxRowDims; ++dim) {
      const int64_t outer = row < row_sizes[dim] ? 0 : row / row_sizes[dim];
      index[dim] = row - outer * row_sizes[dim];
      row = outer;
    }
    return index;
  }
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
