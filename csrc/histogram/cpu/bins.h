// How the CPU finds the bins of a batch, at about the same speed for any values.
#pragma once

#include <cwchar>
#include <optional>
#include <vector>

#include "histogram/cpu/batches.h"

namespace gpuops::histogram {

// Finds bins between edges that are in memory. If the edges are about even, a product finds the nearest one,
// and a comparison with that edge finds the bin. Otherwise the values of a batch do a binary search side by
// side.
class EdgeTable {
 public:
  // If it is not 0, `spacing` divides every value and every edge. Several edges may then be equal and still
  // count as even.
  EdgeTable(const double* edges, int bins, double spacing = 0) : edges_(edges), bins_(bins) {
    const double width = edges[bins] - edges[0];
    lift_ = width < 0x1p-500 ? 0x1p600 : 1;
    bias_ = max(width * 0x1p-60, std::numeric_limits<double>::min());
    scale_ = bins / (width * lift_);
    origin_ = (bias_ - spacing / 2) * lift_;

    // The guess never falls as a value rises, so it is right for a whole bin if it is right for both ends.
    int misses = 0;
    for (int bin = 0; bin < bins; ++bin) {
      const double first = edges[bin], end = edges[bin + 1];
      const bool is_empty = (first == end) & (bin + 1 < bins);
      misses += !is_empty & ((nearest_edge(first) < bin) | (nearest_edge(end - spacing) > bin + 1));
    }
    is_even_ = misses == 0;
  }

  void find(const double* values, int size, int* __restrict__ found) const {
    if (is_even_) {
      for (int i = 0; i < size; ++i) found[i] = nearest_edge(values[i]);
      for (int i = 0; i < size; ++i) found[i] -= values[i] < edges_[found[i]];
    } else {
      std::fill_n(found, size, 0);
      for (int left = bins_; left > 1; left -= left / 2) {
        const int step = left / 2;
        for (int i = 0; i < size; ++i) found[i] += step * (values[i] >= edges_[found[i] + step]);
      }
    }
    const double low = edges_[0], high = edges_[bins_];
    for (int i = 0; i < size; ++i) found[i] |= (values[i] >= low) & (values[i] <= high) ? 0 : kNoBin;
  }

 private:
  // Returns the lower edge of some bin, even for NaN. The bias and the lift keep subnormals, which are slow,
  // out of the products.
  int nearest_edge(double x) const {
    const double position = ((x - edges_[0] + bias_) * lift_ - origin_) * scale_;
    return int(min(max(0.0, position + 0.5), bins_ - 1));
  }

  const double* edges_;
  int bins_;
  double bias_, lift_, origin_, scale_;
  bool is_even_;
};

// Finds the bins of one row, of which it will see about `length` samples.
template <class Bins>
class BinFinder {
 public:
  BinFinder(const Binning& binning, int64_t row, int64_t /*length*/) : bins_(binning.of_row<Bins>(row)) {}

  void find(const Batch& batch, const Operand& operand, int* found) const {
    typename Bins::Value values[kBatch];
    batch.read(operand, values);
    const Bins bins = bins_;
    for (int i = 0, size = batch.size; i < size; ++i) found[i] = bins(values[i]);
  }

 private:
  Bins bins_;
};

template <>
class BinFinder<GivenBins> {
 public:
  BinFinder(const Binning& binning, int64_t row, int64_t length) : bins_(binning.of_row<GivenBins>(row)) {
    if (length >= binning.bins) table_.emplace(binning.edges_of<double>(row), binning.bins);
  }

  void find(const Batch& batch, const Operand& operand, int* found) const {
    double values[kBatch];
    batch.read(operand, values);
    if (table_) return table_->find(values, batch.size, found);
    for (int i = 0; i < batch.size; ++i) found[i] = bins_(values[i]);
  }

 private:
  GivenBins bins_;
  std::optional<EdgeTable> table_;  // Only for a row that is long enough to repay a look at every edge.
};

template <class Edge>
class BinFinder<EvenBins<Edge>> {
 public:
  BinFinder(const Binning& binning, int64_t row, int64_t length)
      : bins_(binning.of_row<EvenBins<Edge>>(row)) {
    if (bins_.is_regular() || bins_.is_refinable() || length < binning.bins) return;
    for (int i = 0; i <= binning.bins; ++i) edges_.push_back(bins_.edge(i));
    if (is_finite(edges_.front()) && is_finite(edges_.back()))
      table_.emplace(edges_.data(), binning.bins, sizeof(Edge) == 4 ? 0x1p-149 : 0);
  }

  BinFinder(BinFinder&&) = default;  // A copy's table would point into the original's edges.

  void find(const Batch& batch, const Operand& operand, int* found) {
    const int size = batch.size;
    if (table_) {
      double values[kBatch];
      batch.read(operand, values);
      return table_->find(values, size, found);
    }
    Edge values[kBatch];
    batch.read(operand, values);
    const EvenBins<Edge> bins = bins_;
    if (bins.is_regular()) {
      find_regular(bins, values, size, found);
    } else if (bins.is_refinable()) {
      for (int i = 0; i < size; ++i) found[i] = bins.refined_bin(values[i]) | outside(bins, values[i]);
    } else {
      for (int i = 0; i < size; ++i) found[i] = bins(values[i]);
    }
  }

 private:
  static int outside(const EvenBins<Edge>& bins, Edge x) { return bins.contains(x) ? 0 : kNoBin; }

  // A vectorised guess places all values but those near an edge, which are then placed one by one. If a batch
  // has many of those, as data that lies on edges has, the next few go straight to the slower, exact loop.
  void find_regular(const EvenBins<Edge> bins, const Edge* values, int size, int* found) {
    constexpr int kMostNearEdges = 6, kUnguessedBatches = 16;
    if (unguessed_ == 0 && size >= kShortRun) {
      for (int i = 0; i < size; ++i) found[i] = bins.guess(values[i]);
      int* near = found;
      for (int placed = 0; placed < kMostNearEdges; ++placed) {
        if (!(near = find_int(near, found + size, bins.kNearEdge))) return;
        *near = bins.branchless_regular_bin(values[near - found]);
      }
      unguessed_ = kUnguessedBatches;
    }
    unguessed_ = max(unguessed_ - 1, 0);
    for (int i = 0; i < size; ++i)
      found[i] = bins.branchless_regular_bin(values[i]) | outside(bins, values[i]);
  }

  // Returns null if there is none. The C library's search is vectorised, and std::find is not.
  static int* find_int(int* begin, int* end, int wanted) {
    static_assert(sizeof(wchar_t) == sizeof(int));
    return reinterpret_cast<int*>(std::wmemchr(reinterpret_cast<wchar_t*>(begin), wanted, end - begin));
  }

  int unguessed_ = 0;
  EvenBins<Edge> bins_;
  // Bins that no product finds, such as those of a subnormal range, have their edges written out.
  std::vector<double> edges_;
  std::optional<EdgeTable> table_;
};

}  // namespace gpuops::histogram
