// Works out which buffer each sweep of the radix sort reads and writes. That happens on the device, since
// only the device knows which digits differ between keys, and which are left to the finish.
#pragma once

#include "device/grid/digit_counts.cuh"
#include "sort/api.h"
#include "sort/cuda/device_choice.cuh"
#include "sort/cuda/tuning.h"

namespace gpuops::sort {

// Which digits are swept, and which are left to the finish.
struct Schedule : DigitCounts {
  uint32_t* to_sweep;  // So many top digits are swept before finish.cuh takes over. Null if it cannot.

  // Returns the bytes of `varying` that are left to the finish, after `swept` top digits.
  __device__ uint64_t left_after(int swept) const {
    const uint64_t left = *varying & ((uint64_t(1) << 8 * (passes - max(swept, 1))) - 1);
    return __popcll(left) >= tuning::kLeastFinishedDigits ? left : 0;
  }

  __device__ uint64_t left_to_finish() const { return to_sweep ? left_after(*to_sweep) : 0; }

  // Returns the number of passes through memory. The finish counts as one.
  __device__ int sweeps_with(int swept) const {
    return __popcll(*varying - left_after(swept)) + (left_after(swept) != 0);
  }
};

// Passes alternate between two buffers, so that the last step writes the output.
struct Route {
  bool is_skipped, is_first, is_last, is_to_output;

  __device__ Route(const Schedule& schedule, int pass) {
    const uint64_t left = schedule.left_to_finish();
    const uint64_t swept = max(*schedule.varying - left, 1);  // Even equal keys must be copied.
    const uint64_t from_here = swept >> 8 * pass;
    const int later = __popcll(from_here >> 8) + (left != 0);
    is_skipped = !(from_here & 1) | (load_resident(schedule.is_skipped) != 0);
    is_first = from_here << 8 * pass == swept;
    is_last = later == 0;
    is_to_output = later % 2 == 0;
  }
};

template <class T>
struct DoubleBuffer {
  const T* input;
  T *output, *spare;

  __device__ const T* source(Route route) const {
    return route.is_first ? input : route.is_to_output ? spare : output;
  }
  __device__ T* target(Route route) const { return route.is_to_output ? output : spare; }
};

// All that moves in a sort of long rows.
template <class Key, class Value>
struct SortBuffers {
  DoubleBuffer<Key> keys;
  DoubleBuffer<Value> values;
  bool widens_values;  // 64-bit indices travel as 32 bits, in the output's memory, until the last step.
  EvenRows rows;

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
