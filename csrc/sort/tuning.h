// Tile shapes and thresholds of the CUDA sorts.
#pragma once

#include "core/common.h"

namespace gpuops::sort::tuning {

struct TileShape {
  int threads, keys_per_thread;

  GPUOPS_HD constexpr int size() const { return threads * keys_per_thread; }
};

// A tile writes 256 runs, and longer runs waste fewer sectors. So a tile is as large as lets two blocks share
// a multiprocessor, where one computes while the other waits. Registers limit keys alone; shared memory,
// pairs.
constexpr TileShape large_tile(int key_bytes, int value_bytes) {
  if (value_bytes == 0) return {512, key_bytes <= 4 ? 32 : 16};
  return {384, min(256 / (key_bytes + value_bytes), 32)};
}

// For inputs that large tiles would not spread over the GPU, and for GPUs with 64 KiB of shared memory.
constexpr TileShape small_tile(int key_bytes, int value_bytes) {
  return {512, key_bytes + value_bytes <= 8 ? 8 : 5};
}

// A block asks L2 for the keys of the tile this far ahead: about 4 µs, or what hides DRAM from that tile.
constexpr int kPrefetchDistance = 64;

// Earlier tiles whose counts a thread reads at once.
constexpr int kLookBack = 4;

// The finish. A tile holds what its threads' registers can, and its pitch leaves room for a group's
// overhang.
constexpr TileShape kFinishTile{512, 12};
constexpr int kFinishPitch = 4096;

// Enough to even out slow tiles, and few enough to leave quickly when there is nothing to finish.
constexpr int kFinishBlocksPerMultiprocessor = 48;

// The finish takes about as long as one sweep, and three more launches.
constexpr int kLeastFinishedDigits = 2;
constexpr int kLeastKeysToFinish = 1 << 20;

// A digit is even if no value has more than this share. That admits a float's 7 leading fraction bits.
constexpr float kGreatestEvenShare = 0.01f;
constexpr float kLargestExpectedGroup = 0.85f * kFinishTile.size();

// A key is compared with all others in its bucket. With more than this on average, sweeps would be quicker;
// and with a bucket fuller than this, so would a block's own passes.
constexpr float kMostExpectedInBucket = 8;
constexpr int kMostKeysInBucket = 128;

// Up to this length, comparing all pairs of keys costs less than four passes over 256 counters.
constexpr int kLongestTinyRow = 96;

// On chip, each further warp adds 256 counters to a pass. Many rows amortise them; few need the parallelism.
constexpr int kKeysPerLaneOfManyRows = 8;
constexpr int kKeysPerLaneOfFewRows = 4;
// With more, waiting for one warp to go through all their counters costs more than the barriers of a scan.
constexpr int kMostWarpsScannedByOne = 16;

// In group_by's counting sort every block reads the counts of all, and writes are scattered. Up to these
// sizes that costs less than the launches of a radix sort.
constexpr int kMostCountingBlocks = 64;
constexpr int kMostCountedIds = 1 << 18;
constexpr int kMostCountedGroups = 1024;

}  // namespace gpuops::sort::tuning
