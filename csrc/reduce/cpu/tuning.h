// The constants that only decide how fast the CPU's reductions are.
#pragma once

#include "core/common.h"

namespace gpuops::reduce::tuning {

// A batch of converted values takes 16 KiB, and so stays in L1 beside the States.
constexpr int kBatchValues = 2048;

// A row is cut into slices of this many columns, so that a batch holds several entries.
constexpr int kSliceColumns = 512;

// The rows of this many entries are looked up at a time.
constexpr int kStagedSlots = 512;

// A row is prefetched this many entries before it is read, which covers the latency of memory.
constexpr int kRowsAhead = 16;

// A thread takes about this many values at a time. Only the first and last group of such a tile are shared.
constexpr int64_t kTileValues = 1 << 17;

// Wider rows are read faster in sorted order, with their group's States in L1.
constexpr int64_t kWidestDirectRow = 8;

// A part of the entries gets a table of its own if it has at least this many entries for each group.
constexpr int64_t kEntriesPerTableRow = 8;
constexpr int64_t kMostTables = 16;

// A table may take this much for each entry, which is about what the sort would, or this much in all.
constexpr int64_t kTableBytesPerEntry = 24;
constexpr int64_t kSmallTableBytes = 32 << 10;

// A sparse sum does little for each entry, so it prefetches further ahead. It clears a byte for each group,
// and this many of those take half as long as sorting an entry.
constexpr int kSparseRowsAhead = 32;
constexpr int64_t kMostGroupsForEntry = 256;

}  // namespace gpuops::reduce::tuning
