// The constants that only decide how fast the CUDA reductions are. They were measured on an H100.
#pragma once

#include "core/common.h"

namespace gpuops::reduce::tuning {

// Three such blocks fit a multiprocessor, at 80 registers a thread.
constexpr int kThreads = 256, kResidentBlocks = 3;

// A thread has this many rows in flight, which comes to about 100 KB of float32 for each multiprocessor.
constexpr int kRowsInFlight = 8;

// A team reads at most this many vectors of a row. Wider rows are cut into slices.
constexpr int kMostLanes = 32;

// Gathered rows get slices of half that width if this brings one slice of the whole input down to this size.
// Much of it then stays in L2, which gains 18% on random rows.
constexpr int64_t kCachedSliceBytes = 64 << 20;

// A team takes at most this many entries, and a block at most this many, which are staged in up to 40 KiB.
constexpr int kLongestChunk = 256, kLargestTile = 2048;

// A tile of single numbers stages only its keys, and needs more entries to repay its searches and its scan.
constexpr int kLargestTileOfKeys = 8192;

// A warp takes this many numbers of long segments, and a lane reads a piece of up to this many by itself.
constexpr int kTileOfWarp = 4096, kLongestPieceOfLane = 32;

// That wins from this mean length on, if there are enough numbers to give each multiprocessor several warps.
constexpr int64_t kShortestLongSegment = 128, kFewestNumbersForWarps = 1 << 22;

// Chunks shrink to make this many blocks. It does not follow the GPU's size, or the bits of a sum would.
constexpr int kWantedBlocks = 2048;

// From here on, skipping the sort of sorted ids repays the clearing of a flag.
constexpr int64_t kFewestEntriesToCheck = 1 << 18;

// Rows of this many bytes are worth a flag that says which are written, in place of being filled in any case.
constexpr int64_t kNarrowestFlaggedRow = 64;

// Filling a smaller output takes less than the launch that would avoid it.
constexpr int64_t kSmallestFlaggedOutput = 16 << 20;

// A slab is large if it would fill L2 this many times. Neighbouring ids that are at most this far apart share
// their accesses to it well enough.
constexpr int kCachesInLargeSlab = 3, kNearRows = 256;

// A block's table of sums takes up to this much shared memory. A larger one loses 5% on evenly spread ids.
constexpr int kMostTableBytes = 48 << 10;

// A larger cache of hot bins gains on skewed ids, but must be cleared and flushed. So it grows past its usual
// size only in a block that has this many additions for each byte.
constexpr int kUsualCacheBytes = 24 << 10, kAdditionsPerCacheByte = 2;

// Atomics win on rows of up to this many elements, and on somewhat wider ones while the totals stay in L2.
constexpr int64_t kWidestAtomicRow = 7, kWidestRowInL2 = 12;

// They also win on any input of up to this many elements, and on twice as many in rows up to this wide.
constexpr int64_t kMostAtomicElements = 1 << 22, kWidestRowOfMoreElements = 16;

// Totals in float64 may take this much for each entry, which is about what the sort would.
constexpr int64_t kTotalsBytesPerEntry = 24;

}  // namespace gpuops::reduce::tuning
