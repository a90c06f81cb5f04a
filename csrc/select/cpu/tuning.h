// The sizes by which selection works on the CPU. The thresholds between its methods are in dispatch.cpp.
#pragma once

namespace gpuops::select {

// A row is converted to keys this many at a time, so that the loops over them run from the L1 cache.
constexpr int kBatch = 1024;

// A pass of the radix select has 2^11 bins, whose counters also fit in L1.
constexpr int kBinBits = 11;

// Once this few keys are left, a quickselect among them is quicker than another pass over the row.
constexpr int kMostGathered = 4096;

// A strided or masked row of up to this length is copied, since its keys then stay in L2 for later passes.
constexpr int kLongestCopiedRow = 1 << 17;

// These are the greatest k for which the two methods that keep the best so far have space.
constexpr int kMostKeptInLanes = 64;
constexpr int kMostKeptRunning = 2048;

}  // namespace gpuops::select
