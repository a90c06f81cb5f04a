// Where one method hands over to the next.
#pragma once

#include "core/common.h"

namespace gpuops::unique::tuning {

// The sizes below that L2 sets were measured with this much of it.
constexpr int64_t kMeasuredL2Bytes = 50 << 20;

// Such a size, in proportion to the L2 of the call's GPU. The CPU takes it as it is.
#if defined(GPUOPS_CUDA) || defined(__CUDACC__)
int64_t scaled_to_l2(int64_t measured);
#else
inline int64_t scaled_to_l2(int64_t measured) { return measured; }
#endif

// Fewer keys are sorted sooner than a survey would pay for itself. A GPU sorts wide ones in two launches.
constexpr int64_t kLeastSurveyedOnCpu = 1 << 9;
constexpr int64_t least_surveyed_on_gpu(int key_bytes) { return key_bytes >= 4 ? 80'000 : 1 << 14; }

// A direct table's marks take at most 4 bytes a key, and stay in L2.
inline int64_t widest_range(int64_t keys) {
  return clamp(32 * keys, 1 << 16, min(scaled_to_l2(1 << 28), 1 << 28));
}

// With more distinct keys, a hash table saves too little of the sort, or leaves L2. Tallies take room there
// too.
inline int64_t most_hashed(int64_t keys, bool is_tallied, bool needs_order = true) {
  return min(keys / (is_tallied && !needs_order ? 8 : 4), scaled_to_l2(is_tallied ? 3 << 20 : 8 << 20));
}

// Sorting 64-bit keys with their positions costs twice as much, if more than so many of their bits vary.
constexpr int kMostNarrowBits = 40;
inline int64_t most_hashed_if_wide(int64_t keys, bool is_tallied) {
  return most_hashed(2 * keys, is_tallied);
}

// With more tallies than this, a GPU sorts sooner than it adds to them. Without indices it sorts sooner
// still.
inline int64_t most_tallied(int64_t keys, bool needs_order) {
  return needs_order ? scaled_to_l2(1 << 24) : max(most_hashed(keys, true), scaled_to_l2(1 << 20));
}

// Results that were given room for every key are copied, if that frees all but one part in this many.
constexpr int kLeastShrinkage = 16;
constexpr int64_t kLeastShrunkRows = 1 << 16;

// With a `size`, the sort of the distinct keys has a fixed length, which need not be much above it.
constexpr int64_t kLeastHashedForSize = 2048;

// Room for an estimate that is too low by four standard deviations.
constexpr int64_t room_for(int64_t estimate) { return estimate + estimate / 4; }

// A warp waits for its longest probe, so a table is sparse for as long as it stays in cache.
constexpr int64_t kMostSparseSlots = 1 << 21;
GPUOPS_HD uint32_t slots_for(int64_t distinct) {
  return max(min(8 * distinct, kMostSparseSlots), 2 * distinct);
}

// In bytes. Less does not repay a launch, and more does not stay in L2.
constexpr int64_t kLeastClearedForScatter = 4 << 20;
inline int64_t most_cleared_for_scatter() { return scaled_to_l2(32 << 20); }

// Above this, the inverse outgrows L2, and is written one window at a time.
inline int64_t most_scattered_at_once() { return scaled_to_l2(1 << 22); }

}  // namespace gpuops::unique::tuning
