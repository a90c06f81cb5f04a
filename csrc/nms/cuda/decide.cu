// Decides which boxes are kept, in one launch and with no matrix of all pairs.
//
// A box's *rivals* are the earlier boxes of its group that overlap it too much. The box is suppressed as soon
// as one rival is kept, and is kept as soon as all its rivals are suppressed. A block decides one tile by
// that rule, and publishes each verdict when it has it:
//
//      far tiles, from the start of the group        near tiles      its own
//   [ ][ ][ ][ ][ ][ ][ ][ ][ ][ ][ ][ ][ ][ ]   [ ][ ] ... [ ][ ]     [ ]
//
// 1. The warps share out the near tiles and the block's own. Those are probably undecided, so the rivals in
//    them are noted as bits in shared memory.
// 2. The warps share out the far tiles. Those are probably decided, so only their kept boxes are tested. A
//    warp that does find an undecided rival there waits for it.
// 3. One warp watches the verdicts of the near tiles, and applies the rule until all its boxes are decided.
//
// A box thus waits for its own rivals, and not for all earlier boxes. Chains of rivals are short in most
// inputs, so hundreds of tiles are decided at once, and different groups hardly wait for each other. Even a
// chain through all boxes costs only one trip through L2 for each tile.
//
// Tiles are handed out by ticket, and a tile waits only for earlier ones. Their blocks are running, so the
// kernel cannot hang.
#include "nms/cuda/steps.cuh"
#include "nms/cuda/tuning.h"

namespace gpuops::nms {
namespace {

constexpr int kWarps = tuning::kDecidingWarps, kThreads = kWarps * kWarpSize;
constexpr int kNearTiles = kWarpSize - 1;  // With the block's own tile, a word has a bit for each.

__device__ __forceinline__ uint32_t ballot(bool holds) { return __ballot_sync(kAllLanes, holds); }
__device__ __forceinline__ int lowest_bit(uint32_t bits) { return __ffs(bits) - 1; }

__device__ __forceinline__ Verdicts verdicts_of(const Workspace& work, int tile) {
  return bit_cast<Verdicts>(load_relaxed(work.verdicts + tile));
}

// Where a warp packs the boxes of one tile that are not known to be suppressed.
template <class T>
struct Stage {
  Box<T> boxes[kTile];
  uint8_t lanes[kTile];  // Where each box is in its tile.
};

// One lane's box. Only the positions in [group_start, position) can hold its rivals.
template <class T>
struct Contest {
  Candidate<T> candidate;
  int group_start, position;
  bool has_lost;  // A box that is known to be suppressed needs no more rivals.

  // All lanes call this together. Each gets a bit for each of its rivals in `tile` that is not `suppressed`.
  __device__ __forceinline__ uint32_t rivals_in(const Workspace& work, int tile, uint32_t suppressed,
                                                Stage<T>& stage) const {
    const int lane = lane_index(), staged = __popc(~suppressed);
    const int skipped = __popc(suppressed & lanes_below());
    const int slot = suppressed >> lane & 1 ? staged + skipped : lane - skipped;
    const Box<T> box = static_cast<const Box<T>*>(work.boxes)[min(tile * kTile + lane, work.count - 1)];
    __syncwarp();
    stage.boxes[slot] = box, stage.lanes[slot] = lane;
    __syncwarp();

    constexpr int kStep = 4;
    uint32_t suspects = 0;
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      if (i % kStep == 0 && i >= staged) break;
      if (candidate.may_yield_to(stage.boxes[i])) suspects |= 1u << i;
    }

    uint32_t rivals = 0;
    for (; suspects && !has_lost; suspects &= suspects - 1) {
      const int i = lowest_bit(suspects), bit = stage.lanes[i], other = tile * kTile + bit;
      if (other >= group_start && other < position && candidate.yields_to(stage.boxes[i]))
        rivals |= 1u << bit;
    }
    return rivals & ~suppressed;
  }

  // Tests this warp's share of the tiles in [begin, end). The block's warps pool the boxes that have lost in
  // `lost`, and stop once all have. Where objects are found many times, that takes only the first few tiles.
  __device__ __forceinline__ void test_far_tiles(const Workspace& work, int begin, int end, Stage<T>& stage,
                                                 uint32_t& lost) {
    for (int first = begin + warp_index(); first < end; first += kWarps * kWarpSize) {
      // Each lane reads the verdicts of one of the warp's next tiles, and those with no box left drop out.
      const int of_lane = first + kWarps * lane_index();
      const Verdicts read = of_lane < end ? verdicts_of(work, of_lane) : Verdicts{0, kAllLanes};
      for (uint32_t open = ballot(read.suppressed != kAllLanes); open; open &= open - 1) {
        const int tile = first + kWarps * lowest_bit(open);
        Verdicts known = shuffle(read, lowest_bit(open));
        const uint32_t rivals = rivals_in(work, tile, known.suppressed, stage);
        while (!(rivals & known.kept) && rivals & ~known.suppressed) known = verdicts_of(work, tile);
        uint32_t pooled = ballot(rivals & known.kept);
        if (lane_index() == 0) pooled |= atomicOr(&lost, pooled);
        pooled = shuffle(pooled, 0);
        if (pooled == kAllLanes) return;
        has_lost = pooled >> lane_index() & 1;
      }
    }
  }
};

// What the warps of a block have found out. Row i is of the tile that lies i before the block's own.
struct Findings {
  uint32_t rivals[1 + kNearTiles][kTile];
  uint32_t rows_with_rivals[kTile];  // For each box, a bit for each near row.
  uint32_t lost;                     // A bit for each box that is known to be suppressed.
  Verdicts verdicts[1 + kNearTiles];
};

// One warp calls this, with a lane for each box of `tile`. It returns the kept ones.
__device__ __forceinline__ uint32_t settle(const Workspace& work, int tile, int rows, Findings& found) {
  const int lane = lane_index();
  const uint32_t own_rivals = found.rivals[0][lane];
  bool has_lost = found.lost >> lane & 1;
  uint32_t awaited_rows = has_lost ? 0 : found.rows_with_rivals[lane];
  Verdicts own{0, 0};
  while (true) {
    bool has_news = false;
    while (true) {
      has_lost |= (own_rivals & own.kept) != 0;
      const bool has_won = !has_lost && !awaited_rows && !(own_rivals & ~own.suppressed);
      const Verdicts next{ballot(has_won), ballot(has_lost)};
      if (next.kept == own.kept && next.suppressed == own.suppressed) break;
      own = next, has_news = true;
    }
    if (has_news && lane == 0) store_relaxed(work.verdicts + tile, bit_cast<uint64_t>(own));
    if ((own.kept | own.suppressed) == kAllLanes) return own.kept;

    __syncwarp();
    if (lane < rows) found.verdicts[lane] = verdicts_of(work, tile - lane);
    __syncwarp();
    for (uint32_t rest = awaited_rows; rest && !has_lost; rest &= rest - 1) {
      const int row = lowest_bit(rest);
      const uint32_t rivals = found.rivals[row][lane];
      has_lost = rivals & found.verdicts[row].kept;
      if (!(rivals & ~found.verdicts[row].suppressed)) awaited_rows ^= 1u << row;
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) decide_tiles(const Workspace work, double threshold) {
  __shared__ Stage<T> stages[kWarps];
  __shared__ Findings found;
  __shared__ int ticket;
  await_turn_in_chain();
  const int lane = lane_index(), warp = warp_index();
  if (threadIdx.x == 0) {
    ticket = atomicAdd(work.next_tile, 1);
    const int boxes_left = work.count - ticket * kTile;
    found.lost = boxes_left < kTile ? kAllLanes << boxes_left : 0;
  }
  if (warp == 0) found.rows_with_rivals[lane] = 0;
  __syncthreads();

  // A lane past the end repeats the last box, and counts as suppressed.
  const int tile = ticket, position = min(tile * kTile + lane, work.count - 1);
  Contest<T> contest{{static_cast<const Box<T>*>(work.boxes)[position], threshold},
                     work.group_starts ? work.group_starts[position] : 0,
                     position,
                     /*has_lost=*/false};
  const int first_tile = shuffle(contest.group_start, 0) / kTile;
  const int rows = 1 + min(tile - first_tile, kNearTiles);

  for (int row = warp; row < rows; row += kWarps) {
    const uint32_t rivals = found.rivals[row][lane] = contest.rivals_in(work, tile - row, 0, stages[warp]);
    if (rivals && row > 0) atomicOr(&found.rows_with_rivals[lane], 1u << row);
  }
  contest.test_far_tiles(work, first_tile, tile - kNearTiles, stages[warp], found.lost);
  __syncthreads();
  if (warp > 0) return;

  const uint32_t kept = settle(work, tile, rows, found);
  if (!work.ranks) {
    if (lane == 0) work.kept_by_rank[tile] = kept;
  } else if (kept >> lane & 1) {
    const int rank = work.ranks[position];
    atomicOr(&work.kept_by_rank[rank / kTile], 1u << rank % kTile);
  }
}

}  // namespace

void decide(Context& context, const Detections& detections, const Workspace& work) {
  visit_precision(detections.boxes, [&]<class T>(T) {
    launch<decide_tiles<T>>(context, dependent({work.tiles, kThreads}), work, detections.threshold);
  });
}

}  // namespace gpuops::nms
