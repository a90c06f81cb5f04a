// What op.cpp asks of a backend. All the operators come down to rows of samples and a rule for their bins.
#pragma once

#include "core/bin_rule.h"
#include "core/context.h"
#include "core/method.h"
#include "core/strided_rows.h"

namespace gpuops::histogram {

struct Samples : StridedRows {
  Operand columns, weights;  // Each is optional. `columns` has the second id of a pair.
};

// A bound that came in a tensor.
struct HeldBound {
  bool is_given = false;
  double number = 0;           // If the tensor was one value on the host.
  const void* data = nullptr;  // Otherwise.
  DType dtype{};
  int64_t stride = 0;
  bool is_on_host = false;  // Then a GPU gets a copy of `data`.

  GPUOPS_HD double of_row(int64_t row) const {
    return data ? read_as<double>(dtype, data, row * stride) : number;
  }
};

struct HeldBounds {
  HeldBound low, high;
  Bounds defaults;

  // Nothing can raise an error on the device. So bad bounds give a range of NaNs, which contains nothing.
  GPUOPS_HD Range of_row(int64_t row) const {
    Bounds bounds = defaults;
    if (low.is_given) bounds.low = low.of_row(row);
    if (high.is_given) bounds.high = high.of_row(row);
    const bool are_finite =
        (!low.is_given || is_finite(bounds.low)) && (!high.is_given || is_finite(bounds.high));
    return are_finite && !(bounds.low > bounds.high) ? bounds.of_row(row) : Range{NAN, NAN};
  }
};

struct Binning {
  enum class Rule { kEven, kGivenEdges, kIntegerEdges, kIds };

  Rule rule;
  int bins;  // Of a row of the output: for pairs of ids, the whole matrix.
  Bounds bounds{};
  const Range* ranges = nullptr;  // Of each row, in place of `bounds`.
  const void* edges = nullptr;    // Of float64, or of int64 for kIntegerEdges.
  int64_t edges_stride = 0;
  bool are_edges_signed = true, are_values_signed = true;
  int columns = 1;

  template <class Edge>
  GPUOPS_HD const Edge* edges_of(int64_t row) const {
    return static_cast<const Edge*>(edges) + row * edges_stride;
  }

  template <class Bins>
  GPUOPS_HD Bins of_row(int64_t row) const {
    if constexpr (std::is_same_v<Bins, IdBins>) {
      return IdBins{bins / columns};
    } else if constexpr (std::is_same_v<Bins, GivenBins>) {
      return GivenBins(edges_of<double>(row), bins);
    } else if constexpr (std::is_same_v<Bins, IntegerBins>) {
      return IntegerBins(edges_of<int64_t>(row), bins, are_edges_signed, are_values_signed);
    } else {
      return Bins(ranges ? ranges[row] : bounds.of_row(row), bins);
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
  if (binning.rule == Binning::Rule::kIntegerEdges) return f(std::type_identity<IntegerBins>{});
  if (has_float_edges(dtype)) return f(std::type_identity<EvenBins<float>>{});
  return f(std::type_identity<EvenBins<double>>{});
}

// There is at least one row and one bin. Outputs are contiguous, and need not be cleared.
const SharedExtremes* find_extremes(Context&, const Samples&);
void write_ranges(Context&, int64_t rows, const HeldBounds&, Range* ranges);
void count(Context&, const Samples&, const Binning&, int64_t* counts);
void sum_weights(Context&, const Samples&, const Binning&, bool reproducibly, double* sums);

template <class Edge>
void write_edges(Context&, int64_t rows, const Binning&, Edge* edges);

}  // namespace gpuops::histogram
