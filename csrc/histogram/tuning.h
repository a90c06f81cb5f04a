// Thresholds and block shapes of the CUDA histograms.
#pragma once

namespace gpuops::histogram::tuning {

// Streaming pays once a run fills a vector load of a whole warp, and a row gives two warps work.
constexpr int kLeastRunBytes = 512;
constexpr int kLeastRowBytes = 4096;

// A multiprocessor's threads: one block where rows are long, because each block clears and flushes a table.
constexpr int kStreamThreads = 1024;
constexpr int kLeastStreamThreads = 128;
constexpr int kLeastBlockBytes = 32 * 1024;

// One block finishes this much before a second launch, to clear the output, would have started.
constexpr int kSingleBlockBytes = 64 * 1024;

// From this many rows for each multiprocessor on, whole rows balance well enough, and need no cleared output.
constexpr int kRowsToBalance = 16;

// Counting 16-bit floats by pattern clears and folds a table of 200 KiB, which takes this many samples to
// repay.
constexpr int kLeastPatternSamples = 1 << 18;

// ...and needs room for the patterns of all ordinary values, since larger ones get slower counters.
constexpr float kLeastPatternReach = 512;

// A shorter row does not repay a look at all 40,960 buckets of a running histogram's sketch.
constexpr int kLeastSketchSamples = 1 << 13;

// With fewer copies of each sum than this, common bins get a cache of their own, of up to so many slots.
constexpr int kLeastCopiesOfSums = 8;
constexpr int kMostFrontSlots = 200;

// A table of this many bins is cleared and flushed in no time, however few samples it gets.
constexpr int kSmallTableBins = 4096;

// A few blocks take longer over tables larger than this than the whole GPU does over a small input.
constexpr int kLargestTableForFewSamples = 16384;

// A tile's samples for each bin, from which on adding its table to the output no longer shows.
constexpr int kSamplesToHideFlush = 32;

// From this many counters on, the tables of interleaved rows are too costly to have several on a
// multiprocessor.
constexpr int kLargeTileCounters = 2048;

// Fewer samples in a row do not repay the launch that parts interleaved sums.
constexpr int kLeastInterleavedSamples = 1 << 17;

// For a multiprocessor. A cache flushes its sums one by one, which forfeits the interleaving; but with half
// as much, Zipf ids take a sixth longer.
constexpr int kInterleavedCacheBytes = 96 * 1024;

// The share of L2 that sums keep while samples stream past, and the most passes that keeping them there
// repays.
constexpr int kPercentOfL2ForSums = 56;
constexpr int kMostWindows = 3;

// Scalar loads that a thread of the tiled kernel has in flight.
constexpr int kTileBatch = 8;

}  // namespace gpuops::histogram::tuning
