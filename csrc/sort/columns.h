// Two methods that both backends build from a plain sort and a few copies: sorting columns by transposing
// them, and sorting values by gathering them.
#pragma once

#include "core/method.h"
#include "sort/backend.h"

namespace gpuops::sort {

inline void sort_by_transposing(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  const Context::ScratchScope scope(context);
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
    // Positions stay narrow until the last transposition.
    moved.width = !payload.input && length <= UINT32_MAX ? sizeof(uint32_t) : payload.width;
    moved.input = payload.input ? as_rows(payload.input, moved.width) : nullptr;
    moved.output = copy_for(moved.width);
  }
  dispatch_rows(context, rows, moved);
  transpose(context, {rows.output, keys.output, key_bytes, key_bytes, slabs, stride, length});
  if (payload.output)
    transpose(context, {moved.output, payload.output, moved.width, payload.width, slabs, stride, length});
}

// Returns the values as a payload, which has no output unless they are one array of aligned words.
inline Payload as_payload(std::span<const Values> values) {
  if (values.size() != 1) return {};
  const auto [input, output, bytes] = values[0];
  return (bytes == 4 || bytes == 8) && is_aligned(input, bytes) ? Payload{input, output, int(bytes)}
                                                                : Payload{};
}

// Both devices choose alike: one array of words goes through the sort, and any others are gathered after it.
inline void dispatch_values(Context& context, const Keys& keys, int64_t stride,
                            std::span<const Values> values) {
  const Payload payload = as_payload(values);
  if (values.empty() || (payload.output && prefers("sort.values.carried", true)))
    return dispatch_columns(context, keys, stride, payload);
  settle_for("sort.values.gathered");
  const Context::ScratchScope scope(context);
  const int width = keys.rows.length <= UINT32_MAX ? 4 : 8;
  const Indices order{context.scratch<char>(keys.rows.elements() * width), width};
  dispatch_columns(context, keys, stride, positions_into(order));
  for (const Values& array : values) gather(context, keys.rows, stride, order, array);
}

}  // namespace gpuops::sort
