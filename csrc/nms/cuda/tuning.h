// The sizes and thresholds of suppression on a GPU.
#pragma once

#include "core/common.h"

namespace gpuops::nms::tuning {

// A multiprocessor compares this many pairs of scores in the time that the launches of a sort take.
constexpr int64_t kMostCountedPairsOfMultiprocessor = 1 << 19;

constexpr int kCountingThreads = 1024;

// The warps that share the tests of one tile. More would shorten a small call, and leave room for fewer tiles
// at once.
constexpr int kDecidingWarps = 16;

constexpr int kListingThreads = 1024;

}  // namespace gpuops::nms::tuning
