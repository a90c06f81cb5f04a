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
// Total, Carry and Base consist of 4-byte words. A cast between any two of the five must keep the identity.
//
// A `Kind` of scan has a function `visit(scan, f)`, which calls `f` with the Types for the scan's dtypes. So
// each backend's `scan_by_best_method<Kind>` compiles exactly the kernels that the kind can need.
#pragma once

#include "core/binary_ops.h"
#include "scan/api.h"

namespace gpuops::scan {

template <class Op, class T>
GPUOPS_HD T identity() {
  return Op::template identity<T>();
}

template <class InType, class OutType>
struct SumTypes {
  using Op = Add;
  using In = InType;
  using Out = OutType;
  using Total = std::conditional_t<kIsFloat<In>, std::conditional_t<sizeof(In) == 8, double, float>,
                                   std::conditional_t<sizeof(In) <= 2, int32_t, Unsigned<sizeof(Out)>>>;
  using Carry = std::conditional_t<kIsFloat<In>, double, Unsigned<sizeof(Out) == 8 ? 8 : 4>>;
  using Base = std::conditional_t<kIsFloat<In>, Total, Carry>;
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
