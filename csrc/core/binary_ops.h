// The operators of scans and reductions.
//
// An operator is a stateless type with three members. Scans and reductions regroup its calls freely, so it
// must be associative, up to the rounding of floats.
//
//   op(earlier, later)    combines two values.
//   Op::identity<T>()     is the value that changes no other.
//   Op::kCommutes         says whether the two values may change places. If not, every algorithm keeps them
//                         in the order of the input.
#pragma once

#include <cmath>
#include <limits>

#include "core/common.h"

namespace gpuops {

namespace detail {

// numeric_limits does not know 128-bit integers in strict C++, and those are unsigned here.
template <class T>
constexpr T kGreatest = std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity()
                        : sizeof(T) <= 8            ? std::numeric_limits<T>::max()
                                                    : T(-1);

template <class T>
constexpr T kLeast = std::is_floating_point_v<T> ? T(-kGreatest<T>) : std::numeric_limits<T>::lowest();

}  // namespace detail

struct Add {
  static constexpr bool kCommutes = true;
  template <class T>
  GPUOPS_HD static constexpr T identity() {
    return T{};
  }
  template <class T>
  GPUOPS_HD T operator()(T a, T b) const {
    return a + b;
  }
};

struct Multiply {
  static constexpr bool kCommutes = true;
  template <class T>
  GPUOPS_HD static constexpr T identity() {
    return T(1);
  }
  template <class T>
  GPUOPS_HD T operator()(T a, T b) const {
    return a * b;
  }
};

// The result is NaN if either value is. So it is for Maximum.
struct Minimum {
  static constexpr bool kCommutes = true;
  template <class T>
  GPUOPS_HD static constexpr T identity() {
    return detail::kGreatest<T>;
  }
  template <class T>
  GPUOPS_HD T operator()(T a, T b) const {
    return b < a || b != b ? b : a;
  }
};

struct Maximum {
  static constexpr bool kCommutes = true;
  template <class T>
  GPUOPS_HD static constexpr T identity() {
    return detail::kLeast<T>;
  }
  template <class T>
  GPUOPS_HD T operator()(T a, T b) const {
    return a < b || b != b ? b : a;
  }
};

struct BitwiseOr {
  static constexpr bool kCommutes = true;
  template <class T>
  GPUOPS_HD static constexpr T identity() {
    return T{};
  }
  template <class T>
  GPUOPS_HD T operator()(T a, T b) const {
    return a | b;
  }
};

// The identity in the type of the second argument, whose value does not matter.
template <class Op, class T>
GPUOPS_HD T identity_of(Op, T) {
  return Op::template identity<T>();
}

template <class Op, class T, int N>
GPUOPS_HD Vec<T, N> identity_of(Op, Vec<T, N> each) {
  GPUOPS_UNROLL
  for (int i = 0; i < N; ++i) each[i] = Op::template identity<T>();
  return each;
}

}  // namespace gpuops
