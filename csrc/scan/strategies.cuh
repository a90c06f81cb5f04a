// The GPU's ways to add up: one for each kind of shape.
#pragma once

#include "device/launch.cuh"
#include "scan/scan.h"
#include "scan/stretch.cuh"
#include "scan/tuning.h"

namespace gpuops::scan {

// Sums as kernels see them. In reverse they go through all of memory backwards, which reverses every line.
template <class Types>
struct Lines {
  const typename Types::In* input;  // The first element in that order.
  typename Types::Out* output;
  int64_t outer, length, inner;
  int direction;  // 1 or -1.
  bool is_exclusive;
};

template <class Types>
Lines<Types> lines_of(const Sums& sums) {
  const int64_t first = sums.is_reverse ? sums.outer * sums.length * sums.inner - 1 : 0;
  return {static_cast<const typename Types::In*>(sums.input) + first,
          static_cast<typename Types::Out*>(sums.output) + first,
          sums.outer,
          sums.length,
          sums.inner,
          sums.is_reverse ? -1 : 1,
          sums.is_exclusive};
}

// A bit for each element of a ragged line, in the order of summing, that is set at heads. The first is bit
// `phase`. The bits are padded to a multiple of `padding`.
const uint32_t* mark_heads(Context&, const Sums&, int phase, int padding);

void add_up_long_rows(Context&, const Sums&);
void add_up_ragged_rows(Context&, const Sums&);
void add_up_short_rows(Context&, const Sums&);
void add_up_tiny_rows(Context&, const Sums&);
void add_up_columns(Context&, const Sums&);
void add_up_short_columns(Context&, const Sums&);

}  // namespace gpuops::scan
