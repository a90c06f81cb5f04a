// Where a pass reads and writes. Which passes run is known only on the device.
#pragma once

#include "sort/census.cuh"

namespace gpuops::sort {

struct NoValue {};

template <class Value>
constexpr int kValueBytes = std::is_empty_v<Value> ? 0 : sizeof(Value);

// Passes alternate between two buffers, so that the last step writes the output.
struct Route {
  bool is_skipped, is_first, is_last, is_to_output;

  __device__ Route(const Census& census, int pass) {
    const uint64_t left = census.left_to_finish();
    const uint64_t swept = max(*census.moving - left, 1);  // Even equal keys must be copied.
    const uint64_t from_here = swept >> 8 * pass;
    const int later = __popcll(from_here >> 8) + (left != 0);
    is_skipped = !(from_here & 1);
    is_first = from_here << 8 * pass == swept;
    is_last = later == 0;
    is_to_output = later % 2 == 0;
  }
};

template <class T>
struct Buffers {
  const T* input;
  T *output, *spare;

  __device__ const T* source(Route route) const {
    return route.is_first ? input : route.is_to_output ? spare : output;
  }
  __device__ T* target(Route route) const { return route.is_to_output ? output : spare; }
};

// All that moves in a sort of long rows.
template <class Key, class Value>
struct Cargo {
  Buffers<Key> keys;
  Buffers<Value> values;
  bool widens_values;  // 64-bit indices travel as 32 bits, in the output's memory, until the last step.
  int64_t rows, length;

  // Calls `write` with the values' output, as its real type.
  template <class Write>
  __device__ void visit_final_values(Write write) const {
    if constexpr (kValueBytes<Value> == 4) {
      if (widens_values) return write(reinterpret_cast<uint64_t*>(values.output));
    }
    write(values.output);
  }
};

}  // namespace gpuops::sort
