// 16-bit counters in shared memory, two to a word.
//
// Nothing keeps a counter from wrapping. The atomic addition returns the word, so exactly one thread sees
// each wrap, and that thread makes up for it in the 64-bit output.
#pragma once

#include "core/bin_rule.h"
#include "device/atomic.cuh"

namespace gpuops::histogram {

// Adds 1 to a counter. If it wraps, this calls `wrapped(the word before)`, which must call `repair_wrap`.
template <class Wrapped>
__device__ __forceinline__ void add_packed(uint32_t* word, bool is_upper, Wrapped wrapped) {
  const uint32_t field = is_upper ? 0xffff0000 : 0xffff, before = atomicAdd(word, field & 0x10001);
  if ((~before & field) == 0) wrapped(before);
}

// If the lower counter of a word wrapped, `bin_above` is the bin of the upper one, and otherwise kNoBin. The
// carry has raised the upper counter by 1, and may have wrapped it in turn.
__device__ __noinline__ inline void repair_wrap(int64_t* counts, int bin, int bin_above, uint32_t before) {
  if (bin != kNoBin) atomic_add(counts + bin, 0x10000);
  if (bin_above != kNoBin) atomic_add(counts + bin_above, before == ~0u ? 0xffff : -1);
}

}  // namespace gpuops::histogram
