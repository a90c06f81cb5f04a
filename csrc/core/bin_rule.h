// The bin rule, which is numpy's: x is in bin i when edge(i) <= x < edge(i + 1), and the last bin is closed.
#pragma once

#include <cmath>
#include <limits>

#include "core/dtype.h"
#include "core/range.h"
#include "core/search.h"

namespace gpuops {

constexpr int kNoBin = -1;
constexpr int kMaxBins = 1 << 30;

// Floats of up to 32 bits meet edges rounded to float32; everything else is compared in float64.
template <class T>
using EdgeOf = std::conditional_t<kIsFloat<T> && sizeof(T) <= 4, float, double>;

GPUOPS_HD bool has_float_edges(DType dtype) { return is_float(dtype) && dtype != DType::kFloat64; }

// On data-centre GPUs, computing an edge costs no more than the branch that would avoid it.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr bool kIsFloat64Cheap = true;
#else
constexpr bool kIsFloat64Cheap = false;
#endif

// Returns the last of `count` bins whose lower edge is at most x. It tries `guess` first.
template <class Value, class EdgeAt>
GPUOPS_HD int search_edges(Value x, int count, int guess, EdgeAt edge) {
  int first = 0, end = count;
  if (edge(guess) <= x) {
    if (guess + 1 == count || x < edge(guess + 1)) return guess;
    first = guess + 1;
  } else {
    end = guess;
  }
  return first + binary_search(end - first - 1, [&](int i) { return edge(first + 1 + i) <= x; });
}

// Even bins. A multiplication places most values; one that lands within rounding error of an edge is
// compared with that edge.
template <class Edge>
class EvenBins {
 public:
  using Value = Edge;
  static constexpr int kNearEdge = -2;

  GPUOPS_HD EvenBins(Range range, int count) : count_(count), last_(Edge(range.high)) {
    // Where the width overflows, work at half scale. Halving such large numbers is exact.
    is_halved_ = !is_finite(range.high - range.low);
    origin_ = is_halved_ ? range.low / 2 : range.low;
    step_ = ((is_halved_ ? range.high / 2 : range.high) - origin_) / count;
    low_ = max(Edge(range.low), -Limits::max());
    high_ = min(last_, Limits::max());

    // The error of a guess, in bins: its own roundings, and those of the edges to their type.
    const double scale = 1 / step_, magnitude = max(fabs(range.low), fabs(range.high));
    const double roundings = (sizeof(Edge) == 4 ? 2.0 : 4.0) * count + 1.5 * magnitude * scale;
    const double slack = roundings * Limits::epsilon() + scale * Limits::min();
    scale_ = Edge(scale);
    const bool can_guess = slack < 0.25 && !is_halved_ && magnitude < Limits::max() / 2 &&
                           scale_ >= Limits::min() && scale_ <= Limits::max();
    slack_ = can_guess ? Edge(slack) : Limits::infinity();
    const bool can_refine = sizeof(Edge) == 4 && magnitude * scale < 0x1p46 &&
                            magnitude < Limits::max() / 2 && step_ >= Limits::min();
    fine_scale_ = can_refine ? scale : 0;
  }

  GPUOPS_HD Edge edge(int i) const { return i == count_ ? last_ : inner_edge(i); }

  GPUOPS_HD bool contains(Edge x) const { return (x >= low_) & (x <= high_); }

  // Whether bins are wide enough for the multiplication to find the nearest edge. Nearly all are.
  GPUOPS_HD bool is_regular() const { return slack_ < 1; }

  // Whether float64 arithmetic finds the nearest edge, as it does for float32 edges even where several round
  // to one.
  GPUOPS_HD bool is_refinable() const { return sizeof(Edge) == 4 && fine_scale_ > 0; }

  GPUOPS_HD int operator()(Edge x) const {
    return !contains(x) ? kNoBin : is_regular() ? regular_bin(x) : searched_bin(*this, x);
  }

  // The next four functions take a value that the bins contain. Given another, those that have no branch
  // still return, with a meaningless number.
  GPUOPS_HD int regular_bin(Edge x) const {
    const auto [nearest, distance] = nearest_edge(x);
    if (!kIsFloat64Cheap && is_clear(distance)) return nearest - (distance < 0);
    return bin_beside(nearest, x);
  }

  GPUOPS_HD int branchless_regular_bin(Edge x) const { return bin_beside(nearest_edge(x).edge, x); }

  // The edges that round to x or less are those below the midpoint of x and the next float32.
  GPUOPS_HD int refined_bin(Edge x) const {
    constexpr int64_t kHalfSpacing = 1 << 28;  // Of a float32, in the bits of a float64.
    constexpr double kRounder = 0x1.8p52;
    const int64_t bits = bit_cast<int64_t>(double(x) + 0.0);  // Makes +0 of -0.
    const double midpoint = bit_cast<double>(bits + (bits < 0 ? -kHalfSpacing : kHalfSpacing));
    const double position = min((midpoint - origin_) * fine_scale_, count_);
    return bin_beside(int(bit_cast<uint64_t>(position + kRounder)), x);
  }

  // This serves bins that are about as narrow as the spacing of the values, where several edges may round to
  // one.
  GPUOPS_COLD static int searched_bin(EvenBins bins, Edge x) {
    if (bins.is_refinable()) return bins.refined_bin(x);
    const double position = ((bins.is_halved_ ? x / 2 : x) - bins.origin_) / bins.step_;
    const int guess = position > 0 ? int(min(position, bins.count_ - 1)) : 0;
    return search_edges(x, bins.count_, guess, [&](int i) { return bins.inner_edge(i); });
  }

  // Returns the bin, kNoBin or kNearEdge. It has no branch, so that a CPU can vectorise it.
  GPUOPS_HD int guess(Edge x) const {
    const auto [nearest, distance] = nearest_edge(x);
    const int bin = is_clear(distance) ? nearest - (distance < 0) : kNearEdge;
    return contains(x) ? bin : kNoBin;
  }

 private:
  using Limits = std::numeric_limits<Edge>;

  struct Nearest {
    int edge;
    Edge distance;  // Signed, in bins.
  };

  GPUOPS_HD bool is_clear(Edge distance) const { return std::abs(distance) > slack_; }

  GPUOPS_HD Nearest nearest_edge(Edge x) const {
    // Adding this rounds to an integer and leaves it in the low bits, faster than a conversion does.
    constexpr Edge kRounder = Edge(1.5) / Limits::epsilon();
    using Bits = Unsigned<sizeof(Edge)>;
    Edge offset = x - low_;
#ifndef __CUDA_ARCH__
    // A product with a subnormal takes a CPU up to 50 times as long. Raising the offset this little leaves
    // the value within rounding error of edge 0.
    offset = max(offset, max(Edge(step_) * Limits::epsilon(), Limits::min()));
#endif
    const Edge position = offset * scale_, rounded = position + kRounder;
    return {int(bit_cast<Bits>(rounded) - bit_cast<Bits>(kRounder)), position - (rounded - kRounder)};
  }

  GPUOPS_HD int bin_beside(int edge, Edge x) const {
    return min(int(unsigned(edge) - (x < Edge(unscaled_edge(edge)))), count_ - 1);
  }

  GPUOPS_HD double unscaled_edge(int i) const {
#ifdef __CUDA_ARCH__
    return __dadd_rn(origin_, __dmul_rn(i, step_));
#else
    return origin_ + i * step_;  // Unfused, by -ffp-contract=off.
#endif
  }

  // A subnormal step may be rounded up so far that its multiples pass the last edge.
  GPUOPS_HD Edge inner_edge(int i) const { return min(Edge(unscaled_edge(i) * (is_halved_ ? 2 : 1)), last_); }

  int count_;
  bool is_halved_;
  double origin_, step_, fine_scale_;
  Edge last_, low_, high_, scale_, slack_;
};

// Bins between the caller's edges. Edges that do not rise give some bin in range, or none.
class GivenBins {
 public:
  using Value = double;

  GPUOPS_HD GivenBins(const double* edges, int count)
      : edges_(edges), count_(count), low_(edges[0]), high_(edges[count]), scale_(count / (high_ - low_)) {}

  GPUOPS_HD bool contains(double x) const { return x >= low_ && x <= high_; }

  GPUOPS_HD int operator()(double x) const {
    if (!contains(x)) return kNoBin;
    const double position = (x - low_) * scale_;  // Most edges are even, and then this is the answer.
    const int guess = position > 0 ? int(min(position, count_ - 1)) : 0;
    return search_edges(x, count_, guess, [edges = edges_](int i) { return edges[i]; });
  }

 private:
  const double* edges_;
  int count_;
  double low_, high_, scale_;
};

// Bins of 64-bit integers between integer edges, which float64 would round. The values and the edges may each
// be signed or unsigned, and both come as the bits of an int64.
class IntegerBins {
 public:
  using Value = int64_t;

  GPUOPS_HD IntegerBins(const int64_t* edges, int count, bool are_edges_signed, bool are_values_signed)
      : edges_(edges),
        count_(count),
        flip_(are_edges_signed ? uint64_t(1) << 63 : 0),
        do_signs_differ_(are_edges_signed != are_values_signed) {
    scale_ = count / double(edge(count) - edge(0));
  }

  GPUOPS_HD int operator()(int64_t bits) const {
    const uint64_t x = bits ^ flip_;
    if ((do_signs_differ_ && bits < 0) || x < edge(0) || x > edge(count_)) return kNoBin;
    const double position = (x - edge(0)) * scale_;
    const int guess = position > 0 ? int(min(position, count_ - 1)) : 0;
    return search_edges(x, count_, guess, [this](int i) { return edge(i); });
  }

 private:
  GPUOPS_HD uint64_t edge(int i) const { return edges_[i] ^ flip_; }

  const int64_t* edges_;
  int count_;
  uint64_t flip_;  // Puts signed integers in the order of unsigned ones.
  bool do_signs_differ_;
  double scale_;
};

// A bin for each id in [0, count).
struct IdBins {
  using Value = int64_t;
  int count;

  GPUOPS_HD int operator()(int64_t id) const { return uint64_t(id) < uint64_t(count) ? int(id) : kNoBin; }
};

}  // namespace gpuops
