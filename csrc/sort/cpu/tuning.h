// The sizes that the CPU's radix sort is tuned by.
#pragma once

#include "core/common.h"

namespace gpuops::sort::tuning {

// A pass writes one run for each value of the digit. More runs than 2^11 overflow the L1 cache and the TLB.
constexpr int kMostDigitBits = 11, kWidestRadix = 1 << kMostDigitBits;

// The digits of this many keys are computed together, with vector instructions.
constexpr int kBatch = 512;

// A longer row is first split by its leading digit, even on one thread.
constexpr int64_t kLongestBucket = 1 << 20;

// A split aims at buckets of this size, which stay in the L2 cache together with their spare copy. Where a
// sample of keys crowds into a few buckets, the leading digit grows up to kMostLeadingBits.
constexpr int kCachedBucket = 1 << 16;
constexpr int kSamples = 1024, kMostLeadingBits = 15;

// Threads share each row unless there are this many rows for each of them.
constexpr int kLeastRowsPerThread = 4;

}  // namespace gpuops::sort::tuning
