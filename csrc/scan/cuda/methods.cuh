// The GPU's methods of scanning, and what their kernels share. dispatch.cuh chooses among them.
#pragma once

#include "device/launch.cuh"
#include "scan/cuda/line.cuh"
#include "scan/cuda/stretch.cuh"
#include "scan/cuda/tuning.h"
#include "scan/types.h"

namespace gpuops::scan {

// A Scan as kernels see it. In reverse they go through all of memory backwards, which reverses every line.
template <class Types>
struct Lines {
  const typename Types::In* input;  // The element that is scanned first.
  typename Types::Out* output;
  int64_t outer, length, inner;
  int direction;  // 1 or -1.
  bool is_exclusive;
  Types types = {};
};

template <class Types>
Lines<Types> lines_of(const Scan& scan, const Types& types) {
  const int64_t first = scan.is_reverse ? scan.outer * scan.length * scan.inner - 1 : 0;
  return {static_cast<const typename Types::In*>(scan.input) + first,
          static_cast<typename Types::Out*>(scan.output) + first,
          scan.outer,
          scan.length,
          scan.inner,
          scan.is_reverse ? -1 : 1,
          scan.is_exclusive,
          types};
}

// How far into its vector the element that is scanned first lies, counting in the direction of the scan.
inline int phase_of_scan(const Scan& scan, int vector_size) {
  const int64_t count = scan.outer * scan.length * scan.inner;
  return scan.is_reverse ? round_up(count, vector_size) - count : 0;
}

template <class Vector>
__device__ __forceinline__ Vector reversed(const Vector& vector) {
  Vector result;
#pragma unroll
  for (int i = 0; i < Vector::kSize; ++i) result[i] = vector[Vector::kSize - 1 - i];
  return result;
}

// Each is defined in the header of its name.
template <class Kind>
void scan_tiny_rows(Context&, const Scan&, const Kind&);
template <class Kind>
void scan_short_rows(Context&, const Scan&, const Kind&);
template <class Kind, bool kIsRagged>
void scan_long_rows(Context&, const Scan&, const Kind&);
template <class Kind>
void scan_short_columns(Context&, const Scan&, const Kind&);
template <class Kind>
void scan_columns(Context&, const Scan&, const Kind&);

}  // namespace gpuops::scan
