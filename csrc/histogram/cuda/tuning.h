// Thresholds and block shapes of the CUDA histograms.
#pragma once

namespace gpuops::histogram::tuning {

// Streaming pays once a run fills a vector load of a whole warp, and a row gives two warps work.
constexpr int kLeastRunBytes = 512;
constexpr int kLeastRowBytes = 4096;

// A multiprocessor runs this many threads. Where rows are long they are one block, because each block must
// clear and flush a table.
constexpr int kStreamThreads = 1024;
constexpr int kLeastStreamThreads = 128;
constexpr int kLeastBlockBytes = 32 * 1024;

// One block reads this many bytes in less time than it takes to clear the output for several blocks.
constexpr int kSingleBlockBytes = 64 * 1024;

// From this many rows for each multiprocessor on, whole rows balance well enough, and need no cleared output.
constexpr int kRowsToBalance = 16;

// Counting 16-bit floats by pattern clears and folds a table of 200 KiB, which takes this many samples to
// repay.
constexpr int kLeastPatternSamples = 1 << 18;

// Wide counters nearly keep up with up to this many even bins, so the table then takes longer to repay.
constexpr int kMostQuickBins = 16384;
constexpr int kLeastPatternSamplesIfQuick = 3 << 19;

// Counting by pattern pays only if all values up to this one get 32-bit counters, since the packed ones are
// slower.
constexpr float kLeastPatternReach = 512;

// A shorter row does not repay a look at all 40,960 buckets of a running histogram's sketch.
constexpr int kLeastSketchSamples = 1 << 13;

// A table of this many bins is cleared and flushed in no time, however few samples it gets.
constexpr int kSmallTableBins = 4096;

// A few blocks take longer over tables larger than this than the whole GPU does over a small input.
constexpr int kLargestTableForFewSamples = 16384;

// If a tile has this many samples for each bin, adding its table to the output takes no noticeable time.
constexpr int kSamplesToHideFlush = 32;

// From this many counters on, the tables of interleaved rows are too costly to have several on a
// multiprocessor.
constexpr int kLargeTileCounters = 2048;

// Fewer samples in a row do not repay the launch that transposes interleaved sums.
constexpr int kLeastInterleavedSamples = 1 << 17;

// The caches of interleaved sums get this much of a multiprocessor. A cache flushes its sums one by one,
// which forfeits the interleaving, so more is slower. With half as much, Zipf ids take a sixth longer.
constexpr int kInterleavedCacheBytes = 96 * 1024;

// Sums keep this share of L2 while samples stream past. Keeping them there repays up to this many passes.
constexpr int kPercentOfL2ForSums = 56;
constexpr int kMostWindows = 3;

// One pass is quicker if this share of a probe's ids are repeats, of so many different ids. Zipf ids have
// twice the share, and evenly spread ones have none.
constexpr int kPercentOfRepeats = 12, kLeastRepeatedIds = 32;

// A thread of the tiled kernel has this many scalar loads in flight.
constexpr int kTileBatch = 8;

}  // namespace gpuops::histogram::tuning
