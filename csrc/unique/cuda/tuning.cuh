// Where one of the GPU's methods hands over to the next.
#pragma once

#include "device/device.cuh"
#include "unique/tuning.h"

namespace gpuops::unique::tuning {

// The sizes that depend on L2 were measured with 50 MiB of it, and are scaled to that of the call's GPU.
inline int64_t scaled_to_l2(int64_t measured) { return measured * current_device().l2_bytes / (50 << 20); }

// Fewer keys are sorted sooner than a survey would pay for itself. Wide ones are sorted in two launches.
constexpr int64_t least_surveyed(int key_bytes) { return key_bytes >= 4 ? 80'000 : 1 << 14; }

// A direct table's marks take at most 4 bytes a key, and stay in L2.
inline int64_t widest_range(int64_t keys) {
  return clamp(32 * keys, 1 << 16, min(scaled_to_l2(1 << 28), 1 << 28));
}

// With more distinct keys, a hash table saves too little of the sort, or leaves L2. Counts and first
// positions take space there too.
inline int64_t most_hashed(int64_t keys, bool is_counted, bool wants_positions = true) {
  return min(keys / (is_counted && !wants_positions ? 8 : 4), scaled_to_l2(is_counted ? 3 << 20 : 8 << 20));
}

// With more distinct keys in a direct table, sorting is quicker than the atomics that count them. A sort that
// carries no positions wins sooner.
inline int64_t most_counted_directly(int64_t keys, bool wants_positions) {
  return wants_positions ? scaled_to_l2(1 << 24) : max(most_hashed(keys, true), scaled_to_l2(1 << 20));
}

// An array of so many bytes is cleared before it is scattered to. Less does not repay a launch, and more does
// not stay in L2.
constexpr int64_t kLeastClearedForScatter = 4 << 20;
inline int64_t most_cleared_for_scatter() { return scaled_to_l2(32 << 20); }

// With more keys, the inverse outgrows L2, and is written one window at a time.
inline int64_t most_scattered_at_once() { return scaled_to_l2(1 << 22); }

}  // namespace gpuops::unique::tuning
