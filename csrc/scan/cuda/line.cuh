// How a kernel reads and writes the elements of one line.
//
// Most scans map an element to a result with no regard to where it is, and get a PlainLine. A scan that needs
// positions, or has further arrays, gives its Types a class `Line` and a method `line(outer, inner)`. A Line
// has these methods:
//
//   Element read(In value, position)     loads whatever else belongs to an element.
//   Total lift(Element)                  is a separate step, so that a thread can start many loads at once.
//   Out lower(Base result, position)     may write further arrays, if the position is within the line.
//
// All indices count in the order of scanning, so in reverse they start from the end of every dimension.
#pragma once

#include "device/rounding.cuh"
#include "scan/types.h"

namespace gpuops::scan {

template <class Types>
struct PlainLine {
  using Element = typename Types::In;

  Types types;

  __device__ Element read(Element value, int64_t) const { return value; }
  __device__ auto lift(Element element) const { return typename Types::Total(types.lift(element)); }
  __device__ auto lower(typename Types::Base result, int64_t) const {
    return rounded_to<typename Types::Out>(types.lower(result));
  }
};

// The line must exist, since a Types may load something for it.
template <class Types>
__device__ __forceinline__ auto line_of(const Types& types, int64_t outer, int64_t inner) {
  if constexpr (requires { typename Types::Line; }) {
    return types.line(outer, inner);
  } else {
    return PlainLine<Types>{types};
  }
}

template <class Types>
struct LineFor {
  using Type = PlainLine<Types>;
};

template <class Types>
  requires requires { typename Types::Line; }
struct LineFor<Types> {
  using Type = typename Types::Line;
};

template <class Types>
using LineOf = typename LineFor<Types>::Type;

}  // namespace gpuops::scan
