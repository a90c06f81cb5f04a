// How a launch divides its rows, and each block's shared memory. The host works it out.
#pragma once

#include <bit>

#include "device/warp/lanes.cuh"

namespace gpuops::sampling {

// A warp reads the totals of a team's blocks with a lane for each.
constexpr int kMostBlocksInTeam = kWarpSize;

// Positions within a block's part of a row have 32 bits, and a word has a bit for each step that is held.
constexpr int64_t kLongestPart = 1 << 30;
constexpr int kMostHeldSteps = 32;

// A guess adds up its bins in groups, with a lane for each bin of a group, and then for each two groups.
constexpr int kGroupBins = kWarpSize, kMostGroups = 2 * kWarpSize;

// The search among the candidates has three tables of a bin for each lane.
constexpr int kCandidateTables = 3, kCandidateBins = kWarpSize;

// This is the size of the largest total that blocks exchange, a Survey.
constexpr int kTotalBytes = 48;

// The *exchange* is the start of a block's dynamic shared memory, which the rest of its team reads. These are
// the offsets of its arrays. The block's part of the row follows it.
struct Exchange {
  // Two slots that take turns at the block's totals, and one for what the team makes of them.
  static constexpr int kTotals = 0, kDecision = 2 * kTotalBytes;

  // The block's own counts, with one to spare. Later its own candidates, and then those of the whole team.
  static constexpr int kCounts = 3 * kTotalBytes;

  int of_warps;  // A total of each warp.

  // The team's counts in the bins that this block adds up, and the weights of their groups. Later the
  // candidates' tables take the place of both.
  int merged, group_weights;

  int bytes;
};

struct Layout {
  int blocks;  // This many share a row.
  int steps;   // Each thread has this many vectors, of which `held_steps` are in shared memory at once.
  int held_steps;
  int bins;            // This is a power of two. Half as many candidates fit.
  int share_bits;      // A block adds up 2^share_bits bins, which are whole groups.
  int rows_ahead = 0;  // Unless this is 0, a team prefetches the row that is this much later than its own.
  Exchange exchange;
  char* mirrors = nullptr;  // See team.cuh. They are null for clusters, and so are the teams' counters.
  uint32_t* arrivals = nullptr;

  Layout(int blocks, int threads, int bins, int logit_bytes) : blocks(blocks), bins(bins) {
    share_bits = std::bit_width(unsigned(max(ceil_div(bins, blocks), kGroupBins) - 1));
    const int tables = kCandidateTables * kCandidateBins * (sizeof(uint64_t) + 2 * logit_bytes);
    exchange.of_warps = Exchange::kCounts + bins * logit_bytes + kVectorBytes;
    exchange.merged = exchange.of_warps + threads / kWarpSize * kTotalBytes;
    exchange.group_weights = exchange.merged + (sizeof(float) << share_bits);
    const int end = exchange.group_weights + (sizeof(float) << share_bits) / kGroupBins;
    exchange.bytes = round_up(max(end, exchange.merged + tables), kSharedAlignment);
  }
};

}  // namespace gpuops::sampling
