// What the kernels of a scan are compiled for: an operator, and the types that it works in.
//
// Every kernel, on either device, is a template over `Types`, a struct with these members:
//
//   Op         is an operator of core/binary_ops.h. It need not commute.
//   In, Out    are the elements of the input and of the output. Out is at least as wide as In.
//   Total      is the type in which up to a few thousand elements are combined. It should be quick.
//   Carry      is the type in which Totals are combined. It should lose nothing.
//   Base       is the type in which a Carry and a Total are combined into a result.
//   Of<T>      is the Types for the same operator with T as input and output. T is Carry, or float.
//
// An operator may also have a function `settled`, which cuda/stretch.cuh explains.
//
// Total, Carry and Base consist of 4-byte words. A cast between any two of them must keep the identity.
//
// An element passes through `Total(types.lift(element))` on its way in, and a result through
// `Out(types.lower(result))` on its way out. Kernels get the Types as a value, so those two may depend on
// arguments of the call. On the GPU they may also depend on an element's position: see cuda/line.cuh.
//
// A `Kind` of scan has a function `visit(scan, f)`, which calls `f` with the Types for the scan's dtypes. So
// each backend's `scan_by_best_method(context, scan, kind)` compiles exactly the kernels that the kind needs.
#pragma once

#include "core/binary_ops.h"
#include "scan/api.h"

namespace gpuops::scan {

template <class Op, class T>
GPUOPS_HD T identity() {
  return Op::template identity<T>();
}

// Every Types derives from this, and hides the members that do not suit it.
template <class Operator, class InType, class OutType, class TotalType, class CarryType = TotalType,
          class BaseType = TotalType>
struct BasicTypes {
  using Op = Operator;
  using In = InType;
  using Out = OutType;
  using Total = TotalType;
  using Carry = CarryType;
  using Base = BaseType;

  // If this is false, the GPU's kernels for segments are not compiled.
  static constexpr bool kMayBeRagged = true;

  // A costly operator takes several instructions, so the GPU prefers methods that call it seldom.
  static constexpr bool kIsCostly = false;

  // If this is false, the CPU combines the elements of each line strictly in turn.
  static constexpr bool kMayRegroup = true;

  // If `lift` and `lower` cost more than the operator and can be vectorised, the CPU runs them apart from it.
  static constexpr bool kLiftsInBatches = false;

  template <class T>
  GPUOPS_HD static T lift(T element) {
    return element;
  }

  template <class T>
  GPUOPS_HD static T lower(T result) {
    return result;
  }
};

// The elements are the operator's own values.
template <class Op, class T>
struct PlainTypes : BasicTypes<Op, T, T, T> {
  template <class Element>
  using Of = PlainTypes<Op, Element>;
};

template <class In, class Out>
using SumTotal = std::conditional_t<kIsFloat<In>, std::conditional_t<sizeof(In) == 8, double, float>,
                                    std::conditional_t<sizeof(In) <= 2, int32_t, Unsigned<sizeof(Out)>>>;

template <class In, class Out>
using SumCarry = std::conditional_t<kIsFloat<In>, double, Unsigned<sizeof(Out) == 8 ? 8 : 4>>;

template <class In, class Out>
struct SumTypes : BasicTypes<Add, In, Out, SumTotal<In, Out>, SumCarry<In, Out>,
                             std::conditional_t<kIsFloat<In>, SumTotal<In, Out>, SumCarry<In, Out>>> {
  template <class T>
  using Of = SumTypes<T, T>;
};

struct Sums {
  // Integers wrap alike with and without a sign, so one kernel serves both.
  template <class F>
  static void visit(const Scan& scan, F&& f) {
    visit_dtype(scan.input_dtype, [&]<class In>(In) {
      if constexpr (kIsFloat<In>) {
        f(SumTypes<In, In>{});
      } else if (width_of(scan.output_dtype) == sizeof(In)) {
        f(SumTypes<Unsigned<sizeof(In)>, Unsigned<sizeof(In)>>{});
      } else if constexpr (sizeof(In) == 1 || (sizeof(In) < 8 && std::is_signed_v<In>)) {
        f(SumTypes<In, uint64_t>{});
      }
    });
  }
};

}  // namespace gpuops::scan
