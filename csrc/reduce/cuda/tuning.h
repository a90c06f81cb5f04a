// The constants that only decide how fast the CUDA reductions are. They were measured on an H100.
#pragma once

#include <cstdlib>

#include "core/common.h"

namespace gpuops::reduce::tuning {

inline int64_t knob(const char* name, int64_t usual) {
  const char* text = std::getenv(name);
  return text ? std::atoll(text) : usual;
}

// Three such blocks fit a multiprocessor, at 80 registers a thread.
constexpr int kThreads = 256, kResidentBlocks = 3;

// A thread has this many rows in flight, which comes to about 100 KB of float32 for each multiprocessor.
constexpr int kRowsInFlight = 8;

// A team reads at most this many vectors of a row. Wider rows are cut into slices.
#define kMostLanes knob("K_LANES", 32)
#define kMostGatherLanes knob("K_GLANES", 32)

// A team takes at most this many entries, and a block at most this many, whose keys and rows fit in 45 KiB.
#define kLongestChunk knob("K_CHUNK", 64)
constexpr int kLargestTile = 2048;

// Chunks shrink to make this many blocks. It does not follow the GPU's size, or the bits of a sum would.
#define kWantedBlocks knob("K_BLOCKS", 1024)

// From here on, skipping the sort of sorted ids repays the clearing of a flag.
constexpr int64_t kFewestEntriesToCheck = 1 << 18;

// Rows this wide are worth a search to see whether their group is empty, in place of being filled in any
// case.
constexpr int64_t kNarrowestSearchedRow = 128;

// Atomics win on rows of up to this many elements, and on any input of up to this many.
constexpr int64_t kWidestAtomicRow = 4;
constexpr int64_t kMostAtomicElements = 1 << 23;

// Adding up to this many entries straight into float32 loses about as much as one rounding of each would.
constexpr int64_t kMostEntriesInFloat32 = 1 << 18;

// Totals in float64 may take this much for each entry, which is about what the sort would, or this much in
// all.
constexpr int64_t kTotalsBytesPerEntry = 24;

}  // namespace gpuops::reduce::tuning
