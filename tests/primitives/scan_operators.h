// The scan family's kernels with operators other than addition.
#pragma once

#include "affine.h"
#include "scan/types.h"

namespace probes {

struct HalfMaxima : scan::BasicTypes<Maximum, Float16, Float16, float> {
  template <class T>
  using Of = scan::PlainTypes<Maximum, T>;
};

// Float16 stands for a running maximum, and uint64 for a composition of affine maps.
struct OtherScans {
  template <class F>
  static void visit(const scan::Scan& scan, F&& f) {
    scan.input_dtype == DType::kFloat16 ? f(HalfMaxima{}) : f(scan::PlainTypes<Compose, Affine>{});
  }
};

// The tensors are the input, the offsets and the output. `run` is the backend's scan_by_best_method.
inline void scan_with_other_operator(Context& context, const Arguments& a,
                                     void run(Context&, const scan::Scan&, const OtherScans&)) {
  const DType dtype = DType(a.numbers[0]);
  const Segments segments{{a.tensors[1], sizeof(int64_t)}, a.numbers[6], a.numbers[2]};
  run(context,
      {.input = a.tensors[0],
       .output = a.tensors[2],
       .input_dtype = dtype,
       .output_dtype = dtype,
       .outer = a.numbers[1],
       .length = a.numbers[2],
       .inner = a.numbers[3],
       .is_exclusive = a.numbers[4] != 0,
       .is_reverse = a.numbers[5] != 0,
       .segments = segments.count ? &segments : nullptr},
      {});
}

}  // namespace probes
