// A scan of rows in a single pass: every chunk learns the combined total of all that precedes it in its row.
//
// What such a pass costs beyond a copy is the wait for earlier tiles. So blocks stay resident, and hold a
// ring of tiles in shared memory: a tile's total is published several rounds before anyone needs it, and
// later tiles load meanwhile. The prefix warp does all the talking to other blocks. The workers each take a
// chunk of every tile:
//
//   round        0        1         2           3               4              5
//   workers      load     reduce                                               emit
//   prefix warp                     publish     request prefix  receive it
//
// Tiles go out by ticket, and a block only waits for tiles before the oldest that it holds. The earliest
// unpublished tile is therefore in a running block that waits for nothing, however few blocks the GPU admits.
//
// A Job says what is scanned. It has these types:
//   Element     is what the input consists of.
//   Staged      holds a chunk in shared memory: Chunk<Element>, or a type that extends it.
//   Total       is the total of a chunk.
//   Carry       is what a chunk learns about all that precedes it.
//   Carries     makes those from the totals: as a rule, ScannedCarries with an operator of core/binary_ops.h.
//
// It also has an `input`, which is whatever `Staged::load` takes, and two methods that a whole warp calls:
//   Total reduce(Staged&, Span)                          may leave notes for `emit` in the chunk
//   void emit(Staged&, Span, Carry before, Total own)
#pragma once

#include <bit>

#include "core/method.h"
#include "device/atomic.cuh"
#include "device/grid/look_back.cuh"
#include "device/grid/tiling.cuh"
#include "device/launch.cuh"
#include "device/warp/scan.cuh"

namespace gpuops {

namespace pipeline {

// A worker's round sets the pace, so shared memory is better spent on more workers than on a longer ring.
constexpr int kStages = 5;
constexpr int kMostWorkers = 11;
constexpr int kBlocksPerMultiprocessor = 2;
constexpr int kLoadRounds = 1;  // A tile in flight for each of the two blocks covers DRAM's latency.
constexpr int kWorkerLanes = std::bit_ceil(unsigned(kMostWorkers));

// A block that has a row to itself needs no tickets, and clears its own words. It works through this many
// tiles sooner than a second launch would start.
constexpr int kMostTilesAlone = 4;

// A job that writes several times what it reads takes longer over a tile, and names that `kExpansion`.
template <class Job>
constexpr int most_tiles_alone() {
  if constexpr (requires { Job::kExpansion; }) return max(kMostTilesAlone / Job::kExpansion, 1);
  return kMostTilesAlone;
}

// The prefix warp's arithmetic. Lane i has the total of worker i's chunk, and spare lanes have the identity.
template <class Total, class Carry, class Op = Add>
struct ScannedCarries {
  TilePrefix<Total, Carry, Op> tiles;

  __device__ static Total identity() { return Op::template identity<Total>(); }

  __device__ void publish(int tile, Total own) const {
    tiles.publish(tile, warp_scan<Op>(own, kWorkerLanes).total);
  }

  __device__ Carry await(Total own) {
    const Total in_tile = warp_scan<Op>(own, kWorkerLanes).before;
    return Op{}(tiles.await(), Carry(in_tile));
  }
};

template <class Job>
using TilesOf = decltype(Job::Carries::tiles);

// What the prefix warp and the workers tell each other about a tile.
template <class Job>
struct TileState {
  Span span;
  int tile;
  typename Job::Total totals[kMostWorkers];
  typename Job::Carry before[kMostWorkers];
};

// A tile's state is written a round before its stage is free.
constexpr int kStates = kStages + 2;

// Counts rounds, and their slots in the two rings. A worker's round is a few hundred instructions in a row,
// and sets the pace, so there is no time to divide.
struct Round {
  int number = 0;
  uint32_t stage = 0;  // In the ring of chunks.
  uint32_t state = 0;  // In the ring of TileStates.

  __device__ Round operator-(int rounds) const {
    return {number - rounds, min(stage - rounds, stage - rounds + kStages),
            min(state - rounds, state - rounds + kStates)};
  }

  __device__ Round next() const {
    return {number + 1, min(stage + 1, stage + 1 - kStages), min(state + 1, state + 1 - kStates)};
  }
};

template <class Job>
class PrefixWarp {
 public:
  __device__ PrefixWarp(const Tiling<typename Job::Element>& tiling, uint64_t* words, bool is_alone,
                        TileState<Job>* states)
      : tiling_(tiling),
        tickets_(is_alone ? nullptr : reinterpret_cast<uint32_t*>(words)),
        carries_{TilesOf<Job>(words + 1)},
        states_(states),
        ticket_(blockIdx.x * tiling.tiles_per_row * is_alone - 1) {}

  // The workers wait for this at their first barrier.
  __device__ void begin() {
    await_earlier_kernels();
    if (!tickets_) carries_.tiles.clear(ticket_ + 1, tiling_.tiles_per_row);
    draw_ticket();
    announce({});
    draw_ticket();
  }

  __device__ void run(Round round) {
    if (TileState<Job>* state = started_in(round - (kLoadRounds + 1)))
      carries_.publish(state->tile, own_total(*state));
    if (TileState<Job>* state = started_in(round - (kStages - 1))) {
      const auto before = carries_.await(own_total(*state));
      if (is_for_worker()) state->before[lane_index()] = before;
    }
    announce(round.next());
    draw_ticket();
    if (TileState<Job>* state = started_in(round - (kStages - 2)))
      carries_.tiles.request(tiling_.first_tile_of_row(state->tile), state->tile);
  }

 private:
  __device__ static bool is_for_worker() { return lane_index() < warp_count() - 1; }

  __device__ static auto own_total(const TileState<Job>& state) {
    return is_for_worker() ? state.totals[lane_index()] : Job::Carries::identity();
  }

  __device__ void draw_ticket() {
    if (lane_index() != 0 || ticket_ >= tiling_.tiles) return;
    if (tickets_) {
      ticket_ = take_ticket(tickets_);
    } else if (++ticket_ == (blockIdx.x + 1) * tiling_.tiles_per_row) {
      ticket_ = tiling_.tiles;
    }
  }

  __device__ void announce(Round round) const {
    if (lane_index() != 0) return;
    TileState<Job>& state = states_[round.state];
    state.tile = ticket_;
    state.span = ticket_ < tiling_.tiles ? tiling_.span_of(ticket_) : Span{};
  }

  __device__ TileState<Job>* started_in(Round round) const {
    return round.number >= 0 && states_[round.state].tile < tiling_.tiles ? &states_[round.state] : nullptr;
  }

  const Tiling<typename Job::Element>& tiling_;
  uint32_t* tickets_;
  typename Job::Carries carries_;
  TileState<Job>* states_;
  int ticket_;
};

template <class Job>
__device__ __forceinline__ void work(const Job& job, TileState<Job>* states, int worker, Round round) {
  using Staged = typename Job::Staged;
  const auto chunk = [&](Round round) -> Staged& {
    return dynamic_shared<Staged>()[worker * kStages + round.stage];
  };
  const auto span = [&](Round round) {
    return states[round.state].span.part(worker * Staged::kSize, Staged::kSize);
  };

  if (const Round oldest = round - kStages; oldest.number >= 0 && !span(oldest).is_empty()) {
    const TileState<Job>& state = states[oldest.state];
    job.emit(chunk(oldest), span(oldest), state.before[worker], state.totals[worker]);
    __syncwarp();
  }
  chunk(round).load(job.input, span(round));
  commit_copies();
  if (const Round arrived = round - kLoadRounds; arrived.number >= 0) {
    await_copies<kLoadRounds>();
    __syncwarp();
    const auto total =
        span(arrived).is_empty() ? Job::Carries::identity() : job.reduce(chunk(arrived), span(arrived));
    if (lane_index() == 0) states[arrived.state].totals[worker] = total;
  }
}

template <class Job>
__global__ __launch_bounds__((kMostWorkers + 1) * kWarpSize, kBlocksPerMultiprocessor) void kernel(
    const __grid_constant__ Job job, const __grid_constant__ Tiling<typename Job::Element> tiling,
    uint64_t* words, bool is_alone) {
  __shared__ TileState<Job> states[kStates];
  // Each role has a loop of its own, so that the two do not compete for registers. Unlike __syncthreads, this
  // barrier may be reached from different places in the code.
  const auto starts = [&](Round round) {
    __barrier_sync_count(1, blockDim.x);
    return states[round.number < kStages ? 0 : (round - kStages).state].tile < tiling.tiles;
  };
  if (const int warp = uniform_warp_index(); warp < warp_count() - 1) {
    for (Round round; starts(round); round = round.next()) work(job, states, warp, round);
  } else {
    PrefixWarp<Job> prefix_warp(tiling, words, is_alone, states);
    prefix_warp.begin();
    for (Round round; starts(round); round = round.next()) prefix_warp.run(round);
  }
}

constexpr int kClearThreads = 256;

template <class Word>
__global__ __launch_bounds__(kClearThreads) void clear_kernel(Word* words, int count) {
  await_turn_in_chain();
  for (int i = threadIdx.x; i < count; i += kClearThreads) words[i] = 0;
}

// Returns whether the pipeline may be a dependent launch. Behind a kernel it may, which saves the GPU 1.5 µs
// over a memset and costs the host as much. So the kernel is for inputs that keep the GPU busier than the
// host.
template <class Job>
bool clear_words(Context& context, uint64_t* words, int count, int64_t elements) {
  constexpr int64_t kLeastBytes = 16 << 20, kMostWords = 16 * kClearThreads;
  if (prefers("pipeline.clear.by_kernel",
              elements * sizeof(typename Job::Element) >= kLeastBytes && count <= kMostWords))
    return launch<clear_kernel<uint64_t>>(context, {1, kClearThreads}, words, count), true;
  settle_for("pipeline.clear.by_memset");
  return clear(context, words, count), false;
}

}  // namespace pipeline

// Runs a job over contiguous rows, which have at least one element. Chunks start on the boundaries of 16-byte
// vectors, and element 0 lies `phase` elements into its vector.
template <class Job>
void run_pipeline(Context& context, const Job& job, int64_t rows, int64_t length, int phase) {
  using namespace pipeline;
  const Device& device = current_device();
  constexpr int kWorkerBytes = kStages * sizeof(typename Job::Staged),
                kStateBytes = round_up(kStates * sizeof(TileState<Job>), kSharedAlignment);
  const int workers =
      min((device.shared_for_each_of(kBlocksPerMultiprocessor) - kStateBytes) / kWorkerBytes, kMostWorkers);
  const Tiling<typename Job::Element> tiling(rows, length, phase, workers);
  const int resident = kBlocksPerMultiprocessor * device.multiprocessors;
  const bool is_alone =
      prefers("pipeline.block_per_row", tiling.tiles_per_row <= most_tiles_alone<Job>() && rows <= resident);
  if (!is_alone) settle_for("pipeline.tickets");
  const int64_t blocks = is_alone ? rows : min(tiling.tiles, resident);
  const int word_count = 1 + tiling.tiles * TilesOf<Job>::kWordsPerTile;
  uint64_t* words = context.scratch<uint64_t>(word_count);
  LaunchShape shape{blocks, (workers + 1) * kWarpSize, workers * kWorkerBytes};
  if (!is_alone) shape.is_dependent = clear_words<Job>(context, words, word_count, rows * length);
  launch<kernel<Job>>(context, shape, job, tiling, words, is_alone);
}

}  // namespace gpuops
