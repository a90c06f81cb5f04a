// The steps of a fast Fourier transform in float64, for lengths that are powers of two.
//
// The forward transform decimates in frequency and leaves its result in a scrambled order. The inverse undoes
// its steps from last to first, so a product of two spectra needs no reordering. It does not divide by the
// length. `V` is double, or a vector of them that holds several lines side by side.
#pragma once

#include <cmath>
#include <numbers>

#include "core/common.h"

namespace gpuops::image {

template <class V>
struct alignas(2 * sizeof(V)) Complex {
  V re, im;

  GPUOPS_HD Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
  GPUOPS_HD Complex operator-(const Complex& other) const { return {re - other.re, im - other.im}; }
  GPUOPS_HD Complex times_i() const { return {-im, re}; }
  GPUOPS_HD Complex conjugate() const { return {re, -im}; }

  template <class W>
  GPUOPS_HD Complex operator*(const Complex<W>& other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

// The rule for `fill_rows` that writes the roots of unity, clockwise.
struct RootsOfUnity {
  int order;

  GPUOPS_HD auto operator()(int64_t) const {
    return [order = order](int power) -> Complex<double> {
      const double half_turns = -2. * power / order;
#ifdef __CUDA_ARCH__
      return {cospi(half_turns), sinpi(half_turns)};
#else
      return {std::cos(std::numbers::pi * half_turns), std::sin(std::numbers::pi * half_turns)};
#endif
    };
  }
};

struct Twiddles {
  const Complex<double>* roots;
  int order_bits;  // There are 2^order_bits roots, and no line has more points.
};

// Runs butterfly `index` of the step that splits spans of 2^span_bits points into quarters. `at(i)` is point
// i of one or more consecutive lines.
template <bool kIsInverse, class At>
GPUOPS_HD void butterfly_of_four(At at, int span_bits, int index, const Twiddles& twiddles) {
  const int quarter = 1 << (span_bits - 2), offset = index & (quarter - 1), first = 4 * index - 3 * offset;
  auto a = at(first), b = at(first + quarter), c = at(first + 2 * quarter), d = at(first + 3 * quarter);
  const auto twiddle = [&] {
    if (quarter == 1) return;
    const auto root = [&](int multiple) {
      const Complex<double> root = twiddles.roots[multiple * offset << (twiddles.order_bits - span_bits)];
      return kIsInverse ? root.conjugate() : root;
    };
    b = b * root(1), c = c * root(2), d = d * root(3);
  };
  if (kIsInverse) twiddle();
  const auto even_sum = a + c, even_difference = a - c, odd_sum = b + d;
  const auto odd_difference = (kIsInverse ? b - d : d - b).times_i();
  a = even_sum + odd_sum, b = even_difference + odd_difference;
  c = even_sum - odd_sum, d = even_difference - odd_difference;
  if (!kIsInverse) twiddle();
  at(first) = a, at(first + quarter) = b, at(first + 2 * quarter) = c, at(first + 3 * quarter) = d;
}

// Transforms lines of 2^length_bits points, `points` in all. `step(count, butterfly)` calls
// `butterfly(index)` for each index below the count, and returns when all are done.
template <bool kIsInverse, class At, class Step>
GPUOPS_HD void transform(At at, int length_bits, int points, const Twiddles& twiddles, Step step) {
  const auto split_pairs = [&] {
    step(points / 2, [&](int index) {
      const auto a = at(2 * index), b = at(2 * index + 1);
      at(2 * index) = a + b, at(2 * index + 1) = a - b;
    });
  };
  const int odd_bit = length_bits % 2;
  if (odd_bit && kIsInverse) split_pairs();
  for (int done = 0; done + 2 <= length_bits; done += 2) {
    const int span_bits = kIsInverse ? odd_bit + done + 2 : length_bits - done;
    step(points / 4, [&](int index) { butterfly_of_four<kIsInverse>(at, span_bits, index, twiddles); });
  }
  if (odd_bit && !kIsInverse) split_pairs();
}

}  // namespace gpuops::image
