// The three steps of suppression on a GPU, and the arrays that they hand on. order.h explains a box's index,
// rank and position.
//
//   arrange.cu   puts the boxes in order, and clears what the next step counts on.
//   decide.cu    finds out which boxes are kept.
//   list.cu      writes their indices.
#pragma once

#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "nms/order.h"
#include "nms/overlap.h"

namespace gpuops::nms {

// A *tile* is 32 boxes at consecutive positions, so that a warp has a lane for each and a word has a bit.
constexpr int kTile = kWarpSize;

// The boxes of a tile that are known to be kept, and known to be suppressed. Bits are only ever set.
struct Verdicts {
  uint32_t kept, suppressed;
};

struct Workspace {
  int count, tiles;
  int32_t* index_by_rank;
  void* boxes;             // A Box of the call's precision for each position.
  int32_t* ranks;          // For each position. It is null without groups.
  int32_t* group_starts;   // The same.
  uint64_t* verdicts;      // The Verdicts of each tile, which blocks exchange while they run.
  uint32_t* kept_by_rank;  // A bit for each box.
  uint32_t* next_tile;
};

// Every box counts those that come before it. That takes one launch, and suits a few thousand boxes. The
// scores must have at most 32 bits.
void arrange_by_counting(Context&, const Detections&, const Workspace&);
void arrange_sorted(Context&, const Detections&, const Order&, const Workspace&);

void decide(Context&, const Detections&, const Workspace&);
void list_kept(Context&, const Workspace&, const Kept&);

}  // namespace gpuops::nms
