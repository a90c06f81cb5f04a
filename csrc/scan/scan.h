// What op.cpp asks of a backend, and the types in which sums are taken.
#pragma once

#include "core/context.h"
#include "core/dtype.h"
#include "core/method.h"
#include "core/segments.h"

namespace gpuops::scan {

struct Strides {
  int64_t outer, length, inner;
};

// Sums along the middle of [outer, length, inner]. The output is contiguous, and may be the input.
//
// If no element is negative, no sum is less than the one before it, and a zero leaves the sum as it is. So
// wherever a line is cut, the piece after the cut must start from the very last sum of the piece before.
struct Sums {
  const void* input;
  void* output;
  DType input_dtype, output_dtype;
  int64_t outer, length, inner;
  Strides input_strides;
  bool is_exclusive, is_reverse;
  const Segments* segments;  // Null unless the lines are ragged. `outer` is then 1.
};

// A few thousand elements add up in Total, which is quick. Totals add up in Carry, which loses nothing.
template <class InType, class OutType>
struct Types {
  using In = InType;
  using Out = OutType;
  using Total = std::conditional_t<kIsFloat<In>, std::conditional_t<sizeof(In) == 8, double, float>,
                                   std::conditional_t<sizeof(In) <= 2, int32_t, Unsigned<sizeof(Out)>>>;
  using Carry = std::conditional_t<kIsFloat<In>, double, Unsigned<sizeof(Out) == 8 ? 8 : 4>>;

  // A Carry in the type to which Totals are added for the output.
  using Base = std::conditional_t<kIsFloat<In>, Total, Carry>;
};

// Input of any other dtype is converted first.
inline bool reads_directly(DType input, DType output) {
  const bool is_usual_integer = input <= DType::kUInt8 || is_signed_integer(input);
  return input == output || (is_usual_integer && output == DType::kInt64);
}

// Calls `f` with the Types for these sums. Integers wrap alike with and without a sign.
template <class F>
void visit_types(const Sums& sums, F&& f) {
  visit_dtype(sums.input_dtype, [&]<class In>(In) {
    if constexpr (kIsFloat<In>) {
      f(Types<In, In>{});
    } else if (width_of(sums.output_dtype) == sizeof(In)) {
      f(Types<Unsigned<sizeof(In)>, Unsigned<sizeof(In)>>{});
    } else if constexpr (sizeof(In) == 1 || (sizeof(In) < 8 && std::is_signed_v<In>)) {
      f(Types<In, uint64_t>{});
    }
  });
}

// Whether the backend takes an input that is not contiguous.
bool reads_strides();

// There is at least one element.
void add_up(Context&, const Sums&);

}  // namespace gpuops::scan
