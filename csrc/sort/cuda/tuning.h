// Tile shapes and thresholds of the CUDA sorts.
#pragma once

#include "core/common.h"

namespace gpuops::sort {

// This much is set aside for a kernel's small __shared__ variables, beside its dynamic shared memory.
constexpr int kStaticSharedBytes = 256;

}  // namespace gpuops::sort

namespace gpuops::sort::tuning {

struct TileShape {
  int threads, keys_per_thread;

  GPUOPS_HD constexpr int size() const { return threads * keys_per_thread; }
};

// A tile writes 256 runs, and longer runs waste fewer sectors. So a tile is as large as lets two blocks share
// a multiprocessor, where one computes while the other waits. Registers limit a tile of keys alone, and
// shared memory a tile of pairs.
constexpr TileShape large_tile(int key_bytes, int value_bytes) {
  if (value_bytes == 0) return {512, key_bytes <= 4 ? 32 : 16};
  return {384, min(256 / (key_bytes + value_bytes), 32)};
}

// Small tiles serve inputs that large ones would not spread over the GPU, and GPUs with 64 KiB of shared
// memory.
constexpr TileShape small_tile(int key_bytes, int value_bytes) {
  return {512, key_bytes + value_bytes <= 8 ? 8 : 5};
}

// A block asks L2 for the keys of the tile this far ahead: about 4 µs, which hides the latency of DRAM.
constexpr int sweep_prefetch_distance(int multiprocessors) { return ceil_div(16 * multiprocessors, 33); }

// Up to this many tiles for each multiprocessor, a sweep is a dependent launch. That gains a short sweep 2%,
// and a long one nothing.
constexpr int kMostDependentTiles = 16;

// A thread reads the counts of this many earlier tiles at once.
constexpr int kLookBack = 4;

// A tile of the finish holds what its threads' registers can. Rows are cut at a shorter pitch, since a tile
// also takes the rest of the group in which it starts.
constexpr TileShape kFinishTile{512, 12};
constexpr int kFinishPitch = 4096;

// These are enough to even out slow tiles, and few enough to exit quickly when there is nothing to finish.
constexpr int kFinishBlocksPerMultiprocessor = 48;

// The finish takes about as long as one sweep, and three more launches.
constexpr int kLeastFinishedDigits = 2;
constexpr int kLeastKeysToFinish = 1 << 20;

// A digit is even if no value has more than this share. That admits a float's 7 leading fraction bits.
constexpr float kGreatestEvenShare = 0.01f;
constexpr float kLargestExpectedGroup = 0.85f * kFinishTile.size();

// If one value has this share in most digits, the keys are too skewed for the sample sort's interpolation.
constexpr float kLeastSkewedShare = 0.1f;

// In the finish, a key is compared with all others in its bin. With more than the first number on average,
// sweeps would be quicker. With more than the second in any bin, so would a block's own radix passes.
constexpr float kMostExpectedInBin = 8;
constexpr int kMostKeysInBin = 128;

// A row's sample is so large that groups of the first size would give the second number of pairs in one
// group. That is enough to tell such groups from those that fit a tile.
constexpr double kLargestSampledGroup = 0.97 * kFinishTile.size();
constexpr int kCoincidencesOfRow = 256;

// From here on, two more launches to look for rows that are in order already cost under 2%.
constexpr int kLeastKeysToCheck = 1 << 24;

// In the sample sort's partitions, as in sweeps, two blocks share a multiprocessor.
constexpr TileShape partition_tile(int record_bytes) {
  return {512, record_bytes <= 8 ? 16 : record_bytes <= 12 ? 12 : 8};
}
constexpr int kMostWays = 512;

struct BucketShape {
  int threads, bins, records;
};

// Every warp has some fixed work for each bucket. With 1,024 threads, that would cost more than the latency
// that they hide.
constexpr BucketShape large_bucket(int record_bytes) {
  return {512, 8192, record_bytes <= 8 ? 8192 : record_bytes <= 12 ? 6144 : 4096};
}

// This serves ragged rows that are a little too long for a warp.
constexpr BucketShape kSmallBucket{256, 4096, 2048};

// Merged pieces of half this length would save 3 µs on the shortest rows, and double the searches of all.
constexpr BucketShape kPiece{1024, 8192, 8192};

// A thread searches this many pieces at once, and the GPU makes so many searches in the time of a short
// sweep.
constexpr int kSearchesInFlight = 4;
constexpr int64_t kSearchesInTimeOfSweep = 1 << 18;

// Where two blocks would leave each a smaller bucket than this, one takes the whole multiprocessor.
constexpr int kLeastInBucket = 4096;

// With this many samples, a bucket's size varies by an eighth, and one in 10^9 is over twice the mean, which
// is its capacity. Where runs are padded to four records, the mean is lowered to the second number times
// that.
constexpr int kSamplesPerBucket = 64;
constexpr float kShareBesidePadding = 0.92f;

// The first of two partitions has far more samples for each bucket, so its capacity is only the mean
// plus this many standard deviations.
constexpr int kSpreadsOfCapacity = 7;

// A splitter divides the copies of its key if this many come before it in the sample.
constexpr int kCopiesInSample = 4;

// Closing the gap between the halves of a key pays only if it is most of the low half.
constexpr int64_t kWidestLowHalves = 1 << 29;

// A warp pools its additions to one bucket's counter if some bucket gets this share of a tile.
constexpr float kLeastCrowdedShare = 0.125f;

// The sample sort is quicker than this many sweeps. Its records carry an index, whether or not that is
// wanted.
constexpr int kSweepsWithIndices = 4, kSweepsWithoutIndices = 7;

// From this many keys on, the sample sort repays its further launches. That is soonest for 64-bit keys with
// indices, where it replaces the most.
constexpr int kLeastWideSampleSorted = 1 << 21, kLeastSampleSorted = 1 << 22;
constexpr int kLeastWithoutIndices = 1 << 23;

// A shorter row of 32-bit keys leaves too much of a bucket's block idle.
constexpr int kLeastInterpolatedRow = 3000;

// A block asks L2 for the tile or bucket this far ahead: somewhat over half of those that run at once.
constexpr int bucket_prefetch_distance(int multiprocessors) { return ceil_div(40 * multiprocessors, 33); }

// The first batch of buckets gets at most this memory. With less, more launches would go to small batches.
constexpr int64_t kFirstBatchBytes = 320 << 20;

// Buckets and samples are numbered in 32 bits.
constexpr int64_t kMostSampleSorted = int64_t(1) << 34;

// A bucket is interpolated again if one record finds kLongestQueue others before it in its bin, or if this
// share of the threads have a record that finds kShortQueue.
constexpr int kShortQueue = 3, kLongestQueue = 24;
constexpr float kMostQueueing = 0.6f;

// A packed tile orders keys that share a digest by exchanging neighbours, until that has cost a third of a
// sort by whole keys. The limit is on steps and not on rounds, since a key that passes many copies of another
// takes many rounds, but cheap ones.
constexpr int kMostExchangeSteps = 288;

// A warp takes the ragged rows that start among this many elements. The rest of its tile is for the last one.
constexpr int kSegmentWindow = 928;

// With fewer packed tiles than this for each multiprocessor, a method with more threads for a row is quicker.
constexpr int kTilesToFillMultiprocessor = 2;

// Columns are sorted where they lie if a packed tile has this many side by side. With up to kMostStridedKeys
// in all, a sector for each key costs less than the launches that would transpose them, so any method may
// read them.
constexpr int kLeastPackedColumns = 4, kMostStridedKeys = 1 << 18;

// Columns with up to this many keys in all make too few packed tiles to occupy the GPU.
constexpr int kMostKeysInFewColumns = 1 << 14;

// A block takes longer over a row beyond this length than sweeps do, which shows if there are few rows.
constexpr int kLongestLoneShortRow = 12288;

// Up to this length, comparing all pairs of keys costs less than four passes over 256 counters.
constexpr int kLongestTinyRow = 96;

// On chip, each further warp adds 256 counters to a pass. A row therefore gets few warps if there are many
// rows, and more if the GPU needs the parallelism. Most ragged rows are far shorter than the longest that
// their block must hold.
constexpr int kKeysPerLaneOfManyRows = 8;
constexpr int kKeysPerLaneOfFewRows = 4;
constexpr int kKeysPerLaneOfSegments = 32;

// With more warps, waiting for one of them to go through all their counters costs more than the barriers of a
// scan.
constexpr int kMostWarpsScannedByOne = 16;

// In group_by's counting sort every block reads the counts of all, and writes are scattered. Up to these
// sizes that costs less than the launches of a radix sort.
constexpr int kMostCountingBlocks = 64;
constexpr int kMostCountedIds = 3 << 18;
constexpr int kMostCountedGroups = 1024;

}  // namespace gpuops::sort::tuning
