// A single pass over rows in which every chunk learns the sum over all that precedes it in its row.
//
// What such a pass costs beyond a copy is the wait for earlier tiles. So blocks stay resident, and hold a
// ring of tiles in shared memory: a tile's total is published several rounds before anyone needs it, and
// later tiles load meanwhile. One warp does all the talking to other blocks. The others each work on a chunk
// of every tile:
//
//   round        0        1         2           3               4              5
//   workers      load     reduce                                               emit
//   conductor                       publish     request sum     receive sum
//
// Tiles go out by ticket, and a block only waits for tiles before the oldest that it holds. The earliest
// unpublished tile is therefore in a running block that waits for nothing, however few blocks the GPU admits.
//
// A Job has the types Element, Total (of a tile) and Carry (of a row), the pointer `input`, and two methods
// that a whole warp calls:
//   Total reduce(Chunk<Element>&, Span)                          may leave notes for `emit` in the chunk
//   void emit(Chunk<Element>&, Span, Carry before, Total own)
#pragma once

#include <bit>

#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "device/tile_prefix.cuh"
#include "device/tiling.cuh"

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

// What the conductor and the workers tell each other about a tile.
template <class Job>
struct Score {
  Span span;
  int tile;
  typename Job::Total totals[kMostWorkers];
  typename Job::Carry before[kMostWorkers];
};

// A tile's score is written a round before its stage is free.
constexpr int kScores = kStages + 2;

// Counts rounds, and their places in the two rings. A worker's round is a few hundred instructions in a row,
// and sets the pace, so there is no time to divide.
struct Round {
  int number = 0;
  uint32_t stage = 0, score = 0;

  __device__ Round operator-(int rounds) const {
    return {number - rounds, min(stage - rounds, stage - rounds + kStages),
            min(score - rounds, score - rounds + kScores)};
  }

  __device__ Round next() const {
    return {number + 1, min(stage + 1, stage + 1 - kStages), min(score + 1, score + 1 - kScores)};
  }
};

template <class Job>
class Conductor {
 public:
  using Total = typename Job::Total;
  using Carry = typename Job::Carry;

  __device__ Conductor(const Tiling<typename Job::Element>& tiling, uint64_t* words, bool is_alone,
                       Score<Job>* scores)
      : tiling_(tiling),
        tickets_(is_alone ? nullptr : reinterpret_cast<uint32_t*>(words)),
        prefix_(words + 1),
        scores_(scores),
        ticket_(blockIdx.x * tiling.tiles_per_row * is_alone - 1) {}

  __device__ void begin() {
    if (!tickets_) prefix_.clear(ticket_ + 1, tiling_.tiles_per_row);
    draw_ticket();
    announce({});
    draw_ticket();
  }

  __device__ void conduct(Round round) {
    if (Score<Job>* score = started_in(round - (kLoadRounds + 1))) {
      const Prefix<Total> prefix =
          warp_prefix(is_for_worker() ? score->totals[lane_index()] : Total{}, kWorkerLanes);
      prefix_.publish(score->tile, prefix.total);
      if (is_for_worker()) score->before[lane_index()] = Carry(prefix.before);
    }
    if (Score<Job>* score = started_in(round - (kStages - 1))) {
      const Carry before = prefix_.await();
      if (is_for_worker()) score->before[lane_index()] = before + score->before[lane_index()];
    }
    announce(round.next());
    draw_ticket();
    if (Score<Job>* score = started_in(round - (kStages - 2)))
      prefix_.request(tiling_.first_tile_of_row(score->tile), score->tile);
  }

 private:
  __device__ static bool is_for_worker() { return lane_index() < warp_count() - 1; }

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
    Score<Job>& score = scores_[round.score];
    score.tile = ticket_;
    score.span = ticket_ < tiling_.tiles ? tiling_.span_of(ticket_) : Span{};
  }

  __device__ Score<Job>* started_in(Round round) const {
    return round.number >= 0 && scores_[round.score].tile < tiling_.tiles ? &scores_[round.score] : nullptr;
  }

  const Tiling<typename Job::Element>& tiling_;
  uint32_t* tickets_;
  TilePrefix<Total, Carry> prefix_;
  Score<Job>* scores_;
  int ticket_;
};

template <class Job>
__device__ __forceinline__ void work(const Job& job, Score<Job>* scores, int worker, Round round) {
  using Staged = Chunk<typename Job::Element>;
  const auto chunk = [&](Round round) -> Staged& {
    return dynamic_shared<Staged>()[worker * kStages + round.stage];
  };
  const auto span = [&](Round round) {
    return scores[round.score].span.part(worker * Staged::kSize, Staged::kSize);
  };

  if (const Round oldest = round - kStages; oldest.number >= 0 && !span(oldest).is_empty()) {
    const Score<Job>& score = scores[oldest.score];
    job.emit(chunk(oldest), span(oldest), score.before[worker], score.totals[worker]);
    __syncwarp();
  }
  chunk(round).load(job.input, span(round));
  commit_copies();
  if (const Round arrived = round - kLoadRounds; arrived.number >= 0) {
    await_copies<kLoadRounds>();
    __syncwarp();
    const auto total =
        span(arrived).is_empty() ? typename Job::Total{} : job.reduce(chunk(arrived), span(arrived));
    if (lane_index() == 0) scores[arrived.score].totals[worker] = total;
  }
}

template <class Job>
__global__ __launch_bounds__((kMostWorkers + 1) * kWarpSize, kBlocksPerMultiprocessor) void kernel(
    const __grid_constant__ Job job, const __grid_constant__ Tiling<typename Job::Element> tiling,
    uint64_t* words, bool is_alone) {
  __shared__ Score<Job> scores[kScores];
  const int warp = uniform_warp_index();
  const bool is_conductor = warp == warp_count() - 1;
  Conductor<Job> conductor(tiling, words, is_alone, scores);
  if (is_conductor) conductor.begin();
  for (Round round;; round = round.next()) {
    __syncthreads();
    if (scores[round.number < kStages ? 0 : (round - kStages).score].tile >= tiling.tiles) break;
    is_conductor ? conductor.conduct(round) : work(job, scores, warp, round);
  }
}

}  // namespace pipeline

// `phase` places the chunks: element 0 lies that far into its vector. There is at least one element.
template <class Job>
void run_pipeline(Context& context, const Job& job, int64_t rows, int64_t length, int phase) {
  using namespace pipeline;
  const Device& device = current_device();
  constexpr int kWorkerBytes = kStages * sizeof(Chunk<typename Job::Element>),
                kScoreBytes = round_up(kScores * sizeof(Score<Job>), kSharedAlignment);
  const int workers =
      min((device.shared_for_each_of(kBlocksPerMultiprocessor) - kScoreBytes) / kWorkerBytes, kMostWorkers);
  const Tiling<typename Job::Element> tiling(rows, length, phase, workers);
  const int resident = kBlocksPerMultiprocessor * device.multiprocessors;
  const bool is_alone = tiling.tiles_per_row <= kMostTilesAlone && rows <= resident;
  const int64_t blocks = is_alone ? rows : min(tiling.tiles, resident);
  const int word_count =
      1 + tiling.tiles * TilePrefix<typename Job::Total, typename Job::Carry>::kWordsPerTile;
  uint64_t* words = context.scratch<uint64_t>(word_count);
  if (!is_alone) clear(context, words, word_count);
  launch<kernel<Job>>(context, {blocks, (workers + 1) * kWarpSize, workers * kWorkerBytes}, job, tiling,
                      words, is_alone);
}

}  // namespace gpuops
