// What the CPU and the CUDA code each define for the host code that they share: columns.h, groups.h and
// lexical.h.
#pragma once

#include "sort/api.h"

namespace gpuops::sort {

// These three are the functions behind sort_rows, sort_columns and gather_rows.
void dispatch_rows(Context&, const Keys&, const Payload&);
void dispatch_columns(Context&, const Keys&, int64_t stride, const Payload&);
void gather(Context&, EvenRows, int64_t stride, ConstIndices order, const Values&);

// Calls `f` with the unsigned integer of 4 or 8 bytes.
template <class F>
auto visit_wide_width(int bytes, F&& f) {
  return bytes == 4 ? f(uint32_t{}) : f(uint64_t{});
}

// [slabs, height, width] becomes [slabs, width, height]. Items keep their size, or grow from 4 bytes to 8.
struct Transposition {
  const void* input;
  void* output;
  int input_bytes, output_bytes;
  int64_t slabs, height, width;

  template <class Visit>
  void visit_types(Visit visit) const {
    if (input_bytes != output_bytes) return visit(uint32_t{}, uint64_t{});
    visit_width(input_bytes, [&](auto item) { visit(item, item); });
  }
};

void transpose(Context&, const Transposition&);

// Writes the packed key of each of `count` elements. The pack has at least two keys.
struct KeyPack;
void pack_keys(Context&, const KeyPack&, int64_t count, void* packed);

}  // namespace gpuops::sort
