// The arrays of a sort that works out where each key goes, and then moves it there once.
#pragma once

#include "sort/api.h"

namespace gpuops::sort {

template <class Key>
struct KeyArrays {
  const Key* input;
  Key* output;
  Payload payload;
  BitField<Key> field;

  KeyArrays(const Keys& keys, const Payload& payload)
      : input(static_cast<const Key*>(keys.input)),
        output(static_cast<Key*>(keys.output)),
        payload(payload),
        field(keys.field<Key>()) {}

  // Writes the key that was at `from` to `to`, with its value or its index.
  __device__ void write(Key key, int64_t from, int64_t to, int64_t index) const {
    output[to] = key;
    if (payload.width == 4) write_payload<uint32_t>(from, to, index);
    if (payload.width == 8) write_payload<uint64_t>(from, to, index);
  }

  template <class Value>
  __device__ void write_payload(int64_t from, int64_t to, int64_t index) const {
    const Value* values = static_cast<const Value*>(payload.input);
    static_cast<Value*>(payload.output)[to] = values ? values[from] : index;
  }
};

}  // namespace gpuops::sort
