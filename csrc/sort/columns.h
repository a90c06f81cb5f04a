// Sorts along a dimension that is not the last. The keys are [slabs, length, stride], and a row is a column
// of a slab.
#pragma once

#include "sort/sort.h"

namespace gpuops::sort {

// Reads and writes the columns where they are, if the backend has a method that gains by it.
bool sort_columns_in_place(Context&, const Keys&, int64_t stride, const Payload&);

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

inline void sort_columns(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  if (sort_columns_in_place(context, keys, stride, payload)) return;
  settle_for("sort.columns.transposed");
  const int64_t slabs = keys.rows.count / stride, length = keys.rows.length;
  const auto copy_for = [&](int bytes) { return context.scratch<char>(keys.rows.elements() * bytes); };
  const auto as_rows = [&](const void* columns, int bytes) {
    void* rows = copy_for(bytes);
    transpose(context, {columns, rows, bytes, bytes, slabs, length, stride});
    return rows;
  };
  const int key_bytes = width_of(keys.dtype);
  Keys rows = keys;
  rows.input = as_rows(keys.input, key_bytes), rows.output = copy_for(key_bytes);
  Payload moved;
  if (payload.output) {
    moved.width = !payload.input && length <= UINT32_MAX ? sizeof(uint32_t) : payload.width;
    moved.input = payload.input ? as_rows(payload.input, moved.width) : nullptr;
    moved.output = copy_for(moved.width);
  }
  sort_rows(context, rows, moved);
  transpose(context, {rows.output, keys.output, key_bytes, key_bytes, slabs, stride, length});
  if (payload.output)
    transpose(context, {moved.output, payload.output, moved.width, payload.width, slabs, stride, length});
}

}  // namespace gpuops::sort
