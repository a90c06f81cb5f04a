// The sizes of the hash table, on both devices. Each backend has its own limits for when a table is used.
#pragma once

#include "core/common.h"

namespace gpuops::unique::tuning {

// Keys that vary in more bits than this take a sort about twice as long, so they are hashed more readily.
constexpr int kMostNarrowBits = 40;

// This allows for an estimate of the distinct keys that is too low by four standard deviations.
constexpr int64_t capacity_for(int64_t estimate) { return estimate + estimate / 4; }

// With a `size`, the sort of the distinct keys has a fixed length, which need not be much above that size.
constexpr int64_t kLeastHashed = 2048;
constexpr int64_t most_hashed_for_size(int64_t size) { return capacity_for(max(size, kLeastHashed)); }

// A test that forces the hash table gets one that holds all its keys.
constexpr int64_t most_hashed_if_forced(int64_t keys) { return clamp(2 * keys, kLeastHashed, 1 << 28); }

// A warp waits for its longest probe, so a table is sparse for as long as it stays in cache.
constexpr int64_t kMostSparseSlots = 1 << 21;
GPUOPS_HD uint32_t slots_for(int64_t distinct) {
  return max(min(8 * distinct, kMostSparseSlots), 2 * distinct);
}

}  // namespace gpuops::unique::tuning
