// How the samples of each row get their bins. core/bin_rule.h has the rules themselves.
#pragma once

#include "core/bin_rule.h"

namespace gpuops::histogram {

// A `min` or `max` that came in a tensor.
struct TensorBound {
  bool is_given = false;
  double number = 0;  // The bound, if `data` is null.
  const void* data = nullptr;
  DType dtype{};
  int64_t stride = 0;       // 0 if all rows share one bound.
  bool is_on_host = false;  // If this is set, `data` is in the host's memory, and a GPU gets a copy.

  GPUOPS_HD double of_row(int64_t row) const {
    return data ? read_as<double>(dtype, data, row * stride) : number;
  }
};

struct TensorBounds {
  TensorBound low, high;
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
  enum class Rule {
    kEven,          // Bins of one width, within `bounds` or `ranges`.
    kGivenEdges,    // Bins between float64 `edges`.
    kIntegerEdges,  // Bins between 64-bit integer `edges`, only for samples that are 64-bit integers too.
    kIds,           // A bin for each integer from 0 on, only for samples that are integers or bools.
  };

  Rule rule;
  int bins;  // In a row of the output, and at most kMaxBins. For pairs of ids, that is the whole matrix.
  Bounds bounds{};
  const Range* ranges = nullptr;  // If this is set, it has each row's range, and replaces `bounds`.
  const void* edges = nullptr;    // Each row has `bins + 1` of these.
  int64_t edges_stride = 0;
  bool are_edges_signed = true, are_values_signed = true;
  int columns = 1;  // For pairs of ids, the width of the matrix.

  static Binning of_ids(int bins) { return {.rule = Rule::kIds, .bins = bins}; }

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

  // Returns the bin of a pair of ids, given that of the first.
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

}  // namespace gpuops::histogram
